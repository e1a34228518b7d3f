"""One node with both roles, beside Apache Kafka."""

import os
import time

from tests.harness import wire
from tests.harness.wait import wait_for
from tools.benchmarks.bench import Bench, load

PARTITIONS = 4
# The default batch sizes of the Java producer and of librdkafka.
BATCH_BYTES = {"16 KiB batches": 16_384, "1 MB batches": 1_000_000}


def await_partitions(connection: wire.Connection, waiting: list[tuple[str, int]]) -> None:
    def all_answer() -> bool:
        while waiting and connection.end_offset(*waiting[-1]) == 0:
            waiting.pop()
        return not waiting

    wait_for("new partitions to answer", all_answer, interval=0.001)


def create_usable_topic(connection: wire.Connection, name: str, partitions: int) -> None:
    assert connection.create_topic(name, partitions) == wire.Error.NONE
    await_partitions(connection, [(name, index) for index in range(partitions)])


def throughput(bench: Bench) -> None:
    """Produce, fetch and server CPU per GiB"""
    mib = bench.size(1024, 32)
    with bench.kelek_and_kafka(properties={"log.segment.delete.delay.ms": 0}) as sides:
        for number, side, cluster, report in bench.turns(sides):
            server = cluster[1].process
            for label, batch_bytes in BATCH_BYTES.items():
                topic = f"data-{number}-{batch_bytes}"
                shape = {"partitions": PARTITIONS, "mib": mib, "batch_bytes": batch_bytes}
                with wire.Connection(cluster.bootstrap) as connection:
                    create_usable_topic(connection, topic, PARTITIONS)
                    for job in ("produce", "fetch"):
                        # Neither side pays for writing back an earlier round's pages.
                        os.sync()
                        cpu_before = server.cpu_seconds()
                        rate = load(job, cluster.bootstrap, name=topic, **shape)["per_second"]
                        cpu = (server.cpu_seconds() - cpu_before) * 1024 / mib
                        report.rate(f"{job.title()}, {label}, MiB/s", side, rate)
                        report.cost(f"Server CPU to {job}, {label}, s/GiB", side, cpu)
                    assert connection.delete_topic(topic) == wire.Error.NONE


def topics(bench: Bench) -> None:
    """Creating a topic, until every partition of it answers"""
    with bench.kelek_and_kafka() as sides:
        for number, side, cluster, report in bench.turns(sides):
            with wire.Connection(cluster.bootstrap) as connection:
                for label, partitions, count in [
                    ("1 partition", 1, bench.size(100, 5)),
                    ("100 partitions", 100, bench.size(2, 1)),
                ]:
                    began = time.perf_counter()
                    for i in range(count):
                        create_usable_topic(connection, f"t-{number}-{partitions}-{i}", partitions)
                    each = (time.perf_counter() - began) * 1000 / count
                    report.cost(f"Create a topic of {label}, ms", side, each)


def start(bench: Bench) -> None:
    """Start time and idle memory"""
    with bench.kelek_and_kafka() as sides:
        for cluster in sides.values():
            cluster[1].terminate()
        for _, side, cluster, report in bench.turns(sides, warm_ups=0):
            began = time.perf_counter()
            cluster.start()
            report.cost("Start until it serves, ms", side, (time.perf_counter() - began) * 1000)
            time.sleep(bench.size(3, 0))
            report.cost("Idle resident memory, MiB", side, cluster[1].process.memory_mib())
            cluster[1].terminate()
