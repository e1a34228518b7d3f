"""Checks our wire schema against the definitions inside the jars of Kafka 4 and 3.9."""

import functools
import importlib.util
import json
import os
import re
import zipfile
from pathlib import Path

import pytest

CODEC = Path(__file__).parents[2] / "proto" / "kafka"
RELEASES = ("KELEK_KAFKA_LIBS", "KELEK_OLD_KAFKA_LIBS")
# In WriteTxnMarkers. Kafka counts its tags from 0, and skips those that it does not know.
OWN_FIELDS = {("attempt", 10000), ("leader_epoch", 10001), ("topic_ids", 10002)}
spec = importlib.util.spec_from_file_location("generate", CODEC / "generate.py")
generate = importlib.util.module_from_spec(spec)
spec.loader.exec_module(generate)
SCHEMAS = [api for path in sorted(CODEC.glob("schema/*.schema")) for api in generate.parse(path)]


@functools.cache
def definitions_in(variable):
    """The text of every definition in the jars that the environment variable points to."""
    texts = {}
    for jar in Path(os.environ[variable]).glob("kafka*.jar"):
        with zipfile.ZipFile(jar) as archive:
            for name in archive.namelist():
                if name.startswith("common/message/") and name.endswith(".json"):
                    texts[Path(name).stem] = archive.read(name).decode()
    return texts


def kafka_definitions(message):
    """As each release that knows the message defines it, the newest first."""
    texts = [definitions_in(libs).get(message) for libs in RELEASES]
    return [
        json.loads(re.sub(r"^\s*//.*$", "", text, flags=re.MULTILINE)) for text in texts if text
    ]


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
        if version not in kafka_versions(field.get("versions") or field["taggedVersions"]):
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
        if version not in field.versions or (field.name, field.tag) in OWN_FIELDS:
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


def wire_form(layout):
    """The layout without its names and defaults, which releases change at will."""
    if isinstance(layout, str):
        return layout
    return [
        (wire_form(item[1]), *item[2:4]) if isinstance(item, tuple) else wire_form(item)
        for item in layout
    ]


def check_layout(api, message, version):
    definitions = kafka_definitions(message.type)
    theirs = next(each for each in definitions if version in kafka_versions(each["validVersions"]))
    assert (version >= api.first_flexible) == (
        version in kafka_versions(theirs["flexibleVersions"])
    )
    their_structs = {each["name"]: each["fields"] for each in theirs.get("commonStructs", [])}
    our_structs = {each.type: each.fields for each in generate.structs_in(message)}
    ours = our_layout(message.fields, our_structs, version)
    expected = their_layout(theirs["fields"], their_structs, version)
    if theirs is not definitions[0]:
        ours, expected = wire_form(ours), wire_form(expected)
    assert ours == expected, f"{message.type} v{version}"


@pytest.mark.parametrize("api", [a for a in SCHEMAS if not a.is_record], ids=lambda api: api.name)
def test_every_version_that_kafka_serves_has_kafkas_layout(api):
    served = set()
    for request in kafka_definitions(f"{api.name}Request"):
        assert api.key == request["apiKey"]
        versions = kafka_versions(request["validVersions"])
        served.update(versions[:-1] if request.get("latestVersionUnstable") else versions)
    assert set(api.versions) == served

    for message in api.messages.values():
        for version in api.versions:
            check_layout(api, message, version)


def test_stored_records_have_kafkas_layout():
    for record in (each for each in SCHEMAS if each.is_record):
        if record.name.endswith("Key"):
            assert record.key == kafka_definitions(record.name)[0]["apiKey"], record.name
        for version in record.versions:
            check_layout(record, record.messages["record"], version)


def test_a_mistake_in_a_schema_names_its_line(tmp_path):
    path = tmp_path / "bad.schema"
    path.write_text("api A key=1 versions=0-1 flexible=1+\nrequest\n  size int33\n")
    with pytest.raises(generate.SchemaError, match=r"bad\.schema:3: unknown type 'int33'"):
        generate.parse(path)
