"""Writing records and reading them back, beside Apache Kafka."""

import statistics
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path

from tests.harness import protocol, wire
from tests.harness.cluster import Cluster, Node
from tests.harness.ports import free_port
from tests.harness.process import run
from tests.harness.wait import wait_for
from tools.benchmarks.bench import TUNED_KAFKA, Bench, Sides, load
from tools.benchmarks.broker_scenarios import DELETE_AT_ONCE, await_partitions
from tools.benchmarks.clients import LIBRDKAFKA, PREPARED, Client, Shape, Work, java_tools
from tools.benchmarks.cluster_scenarios import create_topic, delete_topic
from tools.benchmarks.limits import discarding_broker, prepare_to_write, sendfile_rate, write_rates
from tools.benchmarks.report import KELEK, Report

ONE_NODE = {
    **DELETE_AT_ONCE,
    "offsets.topic.replication.factor": 1,
    "group.initial.rebalance.delay.ms": 0,
}
# The kernel then sizes them.
FREE_BUFFERS = {"socket.receive.buffer.bytes": -1, "socket.send.buffer.bytes": -1}
# The default batch sizes of the Java producer and of librdkafka.
BATCH_BYTES = {"16 KiB batches": 16_384, "1 MB batches": 1_000_000}
CODECS = {"plain": False, "lz4": True}
# Kafka's controller refuses a request that makes over 10,000 records.
PARTITIONS_AT_ONCE = 5000


def for_a_second(bench: Bench) -> Shape:
    return Shape(mib=bench.size(1024, 6), millis=bench.size(1000, 200))


def single_records(bench: Bench, producers: int) -> Shape:
    """Each producer waits for one record's answer before it sends the next."""
    return replace(
        for_a_second(bench),
        mib=bench.size(128, 6),
        connections=producers,
        window=1,
        value_bytes=100,
        batch_bytes=0,
    )


@contextmanager
def new_topic(cluster: Cluster, shape: Shape) -> Iterator[str]:
    """Neither side pays for an earlier round's files: they are deleted, and the rest is synced."""
    name, nodes = uuid.uuid4().hex, cluster.nodes
    create_topic(cluster, name, [nodes[i % len(nodes)] for i in range(shape.partitions)])
    prepare_to_write(shape.mib * len(nodes))
    yield name
    delete_topic(cluster, name)
    wait_for("its files to go", lambda: not any(any(n.data.glob(f"{name}-*")) for n in nodes))


def with_server_cpu(cluster: Cluster, job: Callable[[], Work]) -> tuple[Work, float]:
    before = sum(node.process.cpu_seconds() for node in cluster.nodes)
    return job(), sum(node.process.cpu_seconds() for node in cluster.nodes) - before


def measure(
    report: Report, name: str, side: str, cluster: Cluster, job: Callable[[], Work]
) -> Work:
    work, server_cpu = with_server_cpu(cluster, job)
    report.rate(f"{name}, MiB/s", side, work.mib_per_second)
    report.cost(f"{name}: server CPU, s/GiB", side, work.per_gib(server_cpu))
    report.cost(f"{name}: client CPU, s/GiB", side, work.per_gib(work.cpu_seconds))
    return work


def write_and_check(cluster: Cluster, shape: Shape) -> tuple[Work, float]:
    """Returns the writing, and the servers' CPU seconds for it."""
    with new_topic(cluster, shape) as topic:
        where = cluster.bootstrap, topic, shape
        work, server_cpu = with_server_cpu(cluster, partial(PREPARED.produce, *where))
        PREPARED.fetch(*where, work.records)
    return work, server_cpu


def warm_up(bench: Bench, sides: Sides) -> None:
    """A JVM compiles what is called often, so small requests warm it soonest."""
    for side, cluster in sides.items():
        if side != KELEK and not bench.quick:
            millis = 6000 * len(cluster.nodes)
            write_and_check(
                cluster, replace(single_records(bench, 12), partitions=6, millis=millis)
            )


@contextmanager
def one_node(bench: Bench) -> Iterator[Sides]:
    with bench.kelek_and_kafka(properties=ONE_NODE, tuning=FREE_BUFFERS) as sides:
        warm_up(bench, sides)
        yield sides


def produce_and_fetch(
    bench: Bench, sides: Sides, base: Shape, address_of: Callable[[Node], str]
) -> None:
    for _, side, cluster, report in bench.turns(sides, rounds=3):
        for label, batch_bytes in BATCH_BYTES.items():
            shape = replace(base, value_bytes=100, batch_bytes=batch_bytes)
            with new_topic(cluster, shape) as topic:
                where = address_of(cluster[1]), topic, shape
                write = partial(PREPARED.produce, *where)
                written = measure(report, f"Produce, {label}", side, cluster, write)
                read = partial(PREPARED.fetch, *where, written.records)
                files = [cluster[1].segments(topic, i)[0] for i in range(shape.partitions)]
                for _ in range(bench.size(3, 1)):
                    measure(report, f"Fetch, {label}", side, cluster, read)
                    if side == KELEK and not shape.authority:
                        report.rate(f"Fetch, {label}, MiB/s", "Bare sendfile", sendfile_rate(files))


def throughput(bench: Bench, sides: Sides) -> None:
    """Produce and fetch of 100-byte records, and a bare sendfile of the same files"""
    produce_and_fetch(bench, sides, Shape(mib=bench.size(512, 8)), lambda node: node.kafka_address)


def tls(bench: Bench) -> None:
    """Produce, fetch and server CPU per GiB, over TLS 1.3 with AES-256-GCM"""
    certificate, key, store = (bench.directory / f"{name}.pem" for name in ("cert", "key", "store"))
    new_key: list[str | Path] = ["-newkey", "rsa:2048", "-noenc", "-keyout", key]
    run(["openssl", "req", "-x509", "-subj", "/CN=benchmark", *new_key, "-out", certificate])
    store.write_text(key.read_text() + certificate.read_text())
    addresses: dict[Node, str] = {}

    def add_listener(node: Node) -> None:
        addresses[node] = f"{node.host}:{free_port()}"
        plain = node.properties()
        node.overrides |= {
            "listeners": f"{plain['listeners']},SSL://{addresses[node]}",
            "listener.security.protocol.map": f"{plain['listener.security.protocol.map']},SSL:SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
        }

    with bench.kelek_and_kafka(properties=DELETE_AT_ONCE, prepare=add_listener) as sides:
        shape = Shape(mib=bench.size(384, 8), authority=certificate)
        produce_and_fetch(bench, sides, shape, addresses.__getitem__)


def compare_clients(bench: Bench, sides: Sides, partitions: int, java_mib: int) -> None:
    base = replace(for_a_second(bench), partitions=partitions)
    replicas = len(sides[KELEK].nodes)
    with (
        java_tools(bench.directory, base.value_bytes, java_mib) as java,
        discarding_broker(bench.directory, "dropped", partitions) as nowhere,
    ):
        clients: Mapping[str, Client] = {
            "prepared requests": PREPARED,
            "librdkafka": LIBRDKAFKA,
            "Java tools": java,
        }
        for _, side, cluster, report in bench.turns(sides, warm_ups=1, rounds=3):
            for (maker, client), (codec, lz4) in product(clients.items(), CODECS.items()):
                shape, label = replace(base, lz4=lz4), f"{maker}, {codec}"
                with new_topic(cluster, shape) as topic:
                    where = cluster.bootstrap, topic, shape
                    write = partial(client.produce, *where)
                    written = measure(report, f"Produce, {label}", side, cluster, write)
                    read = client.fetch(*where, written.records)
                    report.rate(f"Read back, {label}, MiB/s", side, read.mib_per_second)
                if side == KELEK:
                    alone = client.produce(nowhere, "dropped", shape).mib_per_second
                    report.rate(f"Produce, {label}, MiB/s", "The client's limit", alone)
            if side == KELEK:
                rates = write_rates(bench.directory, partitions, base.mib)
                for limit, rate in zip(["Page cache", "Disk"], rates, strict=True):
                    report.rate("Produce, prepared requests, plain, MiB/s", limit, rate / replicas)


def produce(bench: Bench, sides: Sides) -> None:
    """Three clients write 1 KiB records in 16 KiB batches to 1 replica, plain and with lz4"""
    compare_clients(bench, sides, partitions=4, java_mib=192)


def replicated(bench: Bench, sides: Sides) -> None:
    """Three clients write 1 KiB records in 16 KiB batches to 3 replicas, plain and with lz4"""
    warm_up(bench, sides)
    compare_clients(bench, sides, partitions=6, java_mib=96)


def compare_requests(bench: Bench, sides: Sides, shapes: Mapping[str, Shape]) -> None:
    for _, side, cluster, report in bench.turns(sides):
        for label, shape in shapes.items():
            work, server_cpu = write_and_check(cluster, shape)
            report.rate(f"Requests, {label}, a second", side, work.records / work.seconds)
            for whose, cpu in {"Server": server_cpu, "Client": work.cpu_seconds}.items():
                report.cost(
                    f"{whose} CPU for a request, {label}, µs", side, cpu * 1e6 / work.records
                )


def requests(bench: Bench, sides: Sides) -> None:
    """Requests of one 100-byte record, one at a time and five at a time, as Java sends them"""
    single = single_records(bench, producers=16)
    compare_requests(
        bench, sides, {"1 in flight": single, "5 in flight": replace(single, window=5)}
    )


def flush(bench: Bench) -> None:
    """Requests of one 100-byte record, each synced before it is acknowledged"""
    properties = {**ONE_NODE, "log.flush.interval.messages": 1}
    # Kafka syncs on the thread that handles the request.
    with bench.kelek_and_kafka(properties=properties, tuning={"num.io.threads": 32}) as sides:
        warm_up(bench, sides)
        compare_requests(bench, sides, {"32 producers": single_records(bench, producers=32)})


def end_to_end(cluster: Cluster, mib: int, mib_per_second: float = 0) -> dict[str, float]:
    shape = Shape(mib)
    with new_topic(cluster, shape) as topic:
        flags = {"name": topic, "mib_per_second": mib_per_second, **asdict(shape)}
        return load("end-to-end", cluster.bootstrap, **flags)


def latency(bench: Bench, sides: Sides) -> None:
    """From producer to consumer, at half of Kafka's top rate"""
    tops: dict[str, list[float]] = {side: [] for side in sides}
    for _, side, cluster, report in bench.turns(sides, warm_ups=1, rounds=3):
        tops[side].append(end_to_end(cluster, bench.size(256, 4))["per_second"])
        report.rate("Top rate from end to end, MiB/s", side, tops[side][-1])
    offered = min(statistics.median(tops[side][-3:]) for side in sides if side != KELEK) / 2
    bench.report.note(f"Every side was offered {offered:.0f} MiB/s.")
    for _, side, cluster, report in bench.turns(sides, warm_ups=1):
        figures = end_to_end(cluster, 1 + int(offered * bench.size(2000, 200) / 1000), offered)
        for quantile in ("median", "p99", "p99.9"):
            report.cost(f"End to end, {quantile}, ms", side, figures[f"{quantile}_ms"])


def create_wide_topic(node: Node, name: str, partitions: int) -> None:
    with protocol.Client(node.kafka_address) as client:
        client.create_topic(name, min(partitions, PARTITIONS_AT_ONCE), replicas=1)
        for have in range(PARTITIONS_AT_ONCE, partitions, PARTITIONS_AT_ONCE):
            count = min(partitions, have + PARTITIONS_AT_ONCE)
            topics = [{"name": name, "count": count, "assignments": None}]
            reply = client.insist("CreatePartitions", 1, topics=topics, timeout_ms=60_000)
            assert not protocol.errors_in(reply), reply
    with wire.Connection(node.kafka_address) as connection:
        await_partitions(connection, [(name, index) for index in range(partitions)])


def spread(bench: Bench, sides: Sides) -> None:
    """Producing over 1,000 connections, or to 10,000 partitions, as a share of the plain rate"""
    sides = {side: cluster for side, cluster in sides.items() if side != TUNED_KAFKA}
    plain = replace(for_a_second(bench), mib=bench.size(640, 4), connections=4)
    shapes = {"plain": plain}
    for count in bench.tenfold(1000, 80):
        shapes[f"{count}-connections"] = replace(plain, connections=count)
    for count in bench.tenfold(10_000, 80):
        shapes[f"{count}-partitions"] = replace(plain, partitions=count)

    written: Counter[tuple[Cluster, str]] = Counter()
    for cluster, (topic, shape) in product(sides.values(), shapes.items()):
        create_wide_topic(cluster[1], topic, shape.partitions)
    for _, side, cluster, report in bench.turns(sides, warm_ups=1):
        rates: dict[str, float] = {}
        for topic, shape in shapes.items():
            # A batch for every partition, so that all are active: their files are open, and their
            # last pages are in memory.
            waking = PREPARED.produce(cluster.bootstrap, topic, replace(shape, mib=1, millis=0))
            prepare_to_write(shape.mib)
            write = partial(PREPARED.produce, cluster.bootstrap, topic, shape)
            work = measure(report, f"Produce, {topic}", side, cluster, write)
            written[cluster, topic] += waking.records + work.records
            rates[topic] = work.mib_per_second
        for topic in list(shapes)[1:]:
            report.rate(f"Produce, {topic}, % of plain", side, 100 * rates[topic] / rates["plain"])
    for (cluster, topic), records in written.items():
        PREPARED.fetch(cluster.bootstrap, topic, shapes[topic], records)
