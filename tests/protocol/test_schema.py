"""Checks our wire schema against the definitions inside the kafka-clients jar."""

import importlib.util
import json
import os
import re
import zipfile
from pathlib import Path

import pytest

CODEC = Path(__file__).parents[2] / "proto" / "kafka"
spec = importlib.util.spec_from_file_location("generate", CODEC / "generate.py")
generate = importlib.util.module_from_spec(spec)
spec.loader.exec_module(generate)


def kafka_definition(message):
    (jar,) = Path(os.environ["KELEK_KAFKA_LIBS"]).glob("kafka-clients-*.jar")
    with zipfile.ZipFile(jar) as archive:
        text = archive.read(f"common/message/{message}.json").decode()
    return json.loads(re.sub(r"^\s*//.*$", "", text, flags=re.MULTILINE))


def kafka_versions(text):
    return range(0) if text in (None, "none") else generate.parse_versions(text)


def default_of(kind, text):
    if kind == "bool":
        return str(text).lower() == "true"
    return int(str(text or 0), 0) if "int" in kind and not kind.startswith("[") else None


def their_layout(fields, shared, version):
    """What one version puts on the wire: (name, type, nullable, tag, default) for each field."""
    layout = []
    for field in fields:
        if version not in kafka_versions(field["versions"]):
            continue
        assert "flexibleVersions" not in field
        element = field["type"].removeprefix("[]")
        members = field.get("fields") or shared.get(element)
        kind = their_layout(members, shared, version) if members else element
        layout.append(
            (
                field["name"].lower(),
                [kind] if field["type"].startswith("[]") else kind,
                version in kafka_versions(field.get("nullableVersions")),
                field["tag"] if version in kafka_versions(field.get("taggedVersions")) else None,
                None if members else default_of(field["type"], field.get("default")),
            )
        )
    return layout


def our_layout(fields, shared, version):
    layout = []
    for field in fields:
        if version not in field.versions:
            continue
        members = shared.get(field.type)
        element = "int16" if field.type == "error" else field.type
        kind = our_layout(members, shared, version) if members else element
        layout.append(
            (
                field.name.replace("_", ""),
                [kind] if field.is_array else kind,
                version in field.nullable,
                field.tag,
                None if members or field.is_array else default_of(element, field.default),
            )
        )
    return layout


@pytest.mark.parametrize("path", sorted(CODEC.glob("schema/*.schema")), ids=lambda path: path.stem)
def test_every_version_that_kafka_serves_has_kafkas_layout(path):
    api = generate.parse(path)
    request = kafka_definition(f"{api.name}Request")
    served = kafka_versions(request["validVersions"])
    assert api.versions == (served[:-1] if request.get("latestVersionUnstable") else served)

    for message in api.messages.values():
        theirs = kafka_definition(message.type)
        assert api.key == theirs["apiKey"]
        assert api.first_flexible == kafka_versions(theirs["flexibleVersions"]).start
        their_structs = {each["name"]: each["fields"] for each in theirs.get("commonStructs", [])}
        our_structs = {each.type: each.fields for each in generate.structs_in(message)}
        for version in api.versions:
            assert our_layout(message.fields, our_structs, version) == their_layout(
                theirs["fields"], their_structs, version
            ), f"{message.type} v{version}"


def test_a_mistake_in_a_schema_names_its_line(tmp_path):
    path = tmp_path / "bad.schema"
    path.write_text("api A key=1 versions=0-1 flexible=1+\nrequest\n  size int33\n")
    with pytest.raises(generate.SchemaError, match=r"bad\.schema:3: unknown type 'int33'"):
        generate.parse(path)
