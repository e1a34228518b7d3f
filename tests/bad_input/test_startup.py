"""Properties files as people save them, and the mistakes that must stop a node from starting."""

import codecs
import re
import socket

import pytest

from tests.harness import clients
from tests.harness.process import KELEK, run
from tests.harness.wait import wait_for

RACK = "Zürich 𝄞"


def as_java_stores_it(text):
    escaped = text.replace(":", "\\:").replace(RACK, "Z\\u00FCrich \\uD834\\uDD1E")
    return f"#Mon Jan 05 10:00:00 UTC 2026\n{escaped}".encode()


SAVED = {
    "UTF-8": lambda text: text.encode(),
    "Notepad": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "carriage returns": lambda text: text.replace("\n", "\r").encode(),
    "Properties.store": as_java_stores_it,
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blanks and comments": lambda text: re.sub(
        r"(.*?)=(.*)", r"! about it \\\n\n  \1 :\t\2  ", text
    ).encode(),
    "continued lines": lambda text: text.replace(",", ",\\\n    ").encode(),
    "the last duplicate wins": lambda text: f"node.id=7\nbroker.rack=old\n{text}".encode(),
}


@pytest.mark.parametrize("style", SAVED)
def test_a_properties_file_is_read_however_it_was_saved(make_cluster, style):
    cluster = make_cluster(properties={"broker.rack": RACK})
    cluster[1].start(SAVED[style](cluster[1].config_text()))

    brokers = cluster.start().admin.call("ListBrokers").brokers

    assert [(broker.id, broker.rack) for broker in brokers] == [(1, RACK)]


def test_latin_1_is_read_as_java_reads_it(make_cluster):
    cluster = make_cluster(properties={"broker.rack": "Zürich"})
    cluster[1].start(cluster[1].config_text().encode("latin-1"))
    assert cluster.start().admin.call("ListBrokers").brokers[0].rack == "Zürich"


def test_a_relative_directory_is_under_the_working_directory(make_cluster):
    cluster = make_cluster(properties={"log.dirs": "some data/kelek"}).start()
    clients.produce(cluster.bootstrap, "t", [b"here"])
    assert list((cluster[1].directory / "some data/kelek/t-0").glob("*.log"))


def test_unknown_and_jvm_keys_are_pointed_out_and_the_node_starts(make_cluster):
    cluster = make_cluster(properties={"num.partitons": 3, "metric.reporters": "a.B"}).start()
    log = cluster[1].process.output()
    assert re.search(r"num\.partitons.*num\.partitions", log)
    assert log.count("metric.reporters") == 1


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("node.id", "one"),
        ("node.id", "-1"),
        ("node.id", "99999999999"),
        ("node.id", "1 # the first"),
        ("process.roles", "broker,zookeeper"),
        ("controller.quorum.voters", "127.0.0.1:9093"),
        ("listeners", "PLAINTEXT://127.0.0.1:99999"),
        ("listeners", "127.0.0.1"),
        ("log.dirs", ""),
        ("log.segment.bytes", "1GB"),
        ("num.partitions", "0"),
        ("auto.create.topics.enable", "yes"),
        ("compression.type", "brotli"),
        # Security settings that would not be honoured.
        ("authorizer.class.name", "com.example.Authorizer"),
        ("listener.security.protocol.map", "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT"),
    ],
)
def test_a_wrong_value_is_one_line_that_names_file_line_and_key(make_cluster, key, value):
    node = make_cluster(properties={key: value})[1]
    line = list(node.properties()).index(key) + 1

    reason = node.start().last_words()

    assert f"{node.config}:{line}:" in reason
    assert key in reason
    assert node.process.output() == reason + "\n"
    assert not node.data.exists()


@pytest.mark.parametrize("key", ["node.id", "process.roles", "controller.quorum.voters"])
def test_a_missing_key_is_named(make_cluster, key):
    node = make_cluster()[1]
    lines = [line for line in node.config_text().splitlines() if not line.startswith(key)]
    assert key in node.start("\n".join(lines).encode()).last_words()


@pytest.mark.parametrize("content", [None, b"", bytes(range(256)) * 40, b"a=\\uZZ"])
def test_a_missing_empty_or_binary_file_is_one_line_that_names_it(tmp_path, content):
    path = tmp_path / "server.properties"
    if content is not None:
        path.write_bytes(content)

    result = run([KELEK, "server", path], check=False, cwd=tmp_path)

    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert str(path) in line
    assert line.isprintable()


@pytest.mark.parametrize("listener", ["kafka_address", "controller_address", "http_address"])
def test_a_busy_port_is_named(make_cluster, listener):
    cluster = make_cluster()
    node = cluster[1].with_http()
    address = getattr(node, listener)

    with socket.create_server((node.host, int(address.rpartition(":")[2]))):
        reason = node.start().last_words()

    assert address in reason
    assert "in use" in reason
    cluster.start()


@pytest.mark.parametrize("node_id", [1, 11])
def test_a_directory_in_use_is_refused(make_cluster, node_id):
    cluster = make_cluster(1, 1).start()
    twin = make_cluster(1, 1)[node_id]
    twin.data = cluster[node_id].data

    reason = twin.start().last_words()

    assert str(twin.data) in reason
    assert re.search("lock|in use", reason)
    clients.produce(cluster.bootstrap, "t", [b"unharmed"])


def files_in(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("node_id", [1, 11])
def test_a_directory_of_other_files_is_refused_and_left_alone(make_cluster, node_id):
    cluster = make_cluster(1, 1)
    node = cluster[node_id]
    (node.data / "photos").mkdir(parents=True)
    (node.data / "photos/cat.jpg").write_text("cat")
    (node.data / "thesis.tex").write_text("years of work")
    before = files_in(node.data)

    assert str(node.data) in node.start().last_words()
    assert files_in(node.data) == before


def test_the_root_of_a_new_file_system_is_accepted(make_cluster):
    cluster = make_cluster()
    (cluster[1].data / "lost+found").mkdir(parents=True)
    assert cluster.start().admin.topic_names() == []


@pytest.mark.parametrize("node_id", [1, 11])
def test_the_directory_of_another_node_is_refused(make_cluster, node_id):
    cluster = make_cluster(1, 1).start()
    cluster[node_id].stop()
    other = cluster.add(cluster[node_id].roles, 42)
    other.data = cluster[node_id].data

    reason = other.start().last_words()

    assert str(other.data) in reason
    assert re.search(
        rf"\b{node_id}\b.*\b42\b|\b42\b.*\b{node_id}\b", reason.replace(str(other.data), "")
    )


def test_a_broker_of_another_cluster_is_refused_and_keeps_its_data(make_cluster):
    home = make_cluster(1, 1).start()
    clients.produce(home.bootstrap, "t", [b"kept"])
    home[11].stop()
    away = make_cluster(1).start()
    visitor = away.add("broker", 11)
    visitor.data = home[11].data

    reason = visitor.start().last_words()

    assert home.admin.quorum().cluster_id in reason
    assert not away.admin.call("ListBrokers").brokers
    assert list(clients.consume(home.start().bootstrap, "t")) == [b"kept"]


def test_a_wrong_configured_cluster_id_is_refused(make_cluster):
    cluster = make_cluster(properties={"kelek.cluster.id": "the-right-one"}).start()
    assert cluster.admin.quorum().cluster_id == "the-right-one"
    cluster[1].stop()
    cluster[1].overrides["kelek.cluster.id"] = "the-wrong-one"

    reason = cluster[1].start().last_words()

    assert "the-right-one" in reason
    assert "the-wrong-one" in reason


def test_a_second_process_cannot_take_a_live_brokers_id(make_cluster):
    cluster = make_cluster(1, 1).start()
    (before,) = cluster.admin.call("ListBrokers").brokers
    twin = cluster.add("broker", 12)
    twin.overrides["node.id"] = 11

    twin.start()
    wait_for(
        "the twin to say why", lambda: re.search("(?i)duplicate|another", twin.process.output())
    )

    assert list(cluster.admin.call("ListBrokers").brokers) == [before]
