"""Very large metadata. Apache Kafka does not fit beside these on a small machine."""

import time

from tests.harness.cluster import Cluster, Node
from tests.harness.wait import wait_for
from tools.benchmarks.bench import Bench, load
from tools.benchmarks.quorum_scenarios import failover_ms, write_to_kelek
from tools.benchmarks.report import KELEK

BROKERS = 6
PARTITIONS_PER_TOPIC = 100
QUIET_SECONDS = 1


def restart_ms(cluster: Cluster) -> float:
    """From starting a killed follower until it has taken the lead and committed a write."""
    node = cluster.followers()[0]
    node.kill()
    began = time.perf_counter()
    node.start()
    # The entry that it must fetch shows that the leader hears from the new process.
    assert write_to_kelek(cluster.leader())
    wait_for("it to catch up", cluster.admin.voters_are_caught_up, interval=0.005)
    cluster.admin.call("TransferLeadership", node_id=node.id)
    wait_for("it to commit a write", lambda: write_to_kelek(node), interval=0.005)
    return (time.perf_counter() - began) * 1000


def broker_loss_ms(cluster: Cluster, topics: list[str]) -> float:
    """From a broker's death to the last of the commits that take it out of every partition."""
    lost = cluster.stand_ins[0]
    offset = cluster.admin.quorum().committed_offset
    began = time.perf_counter()
    lost.kill()
    wait_for("the broker to be fenced", lost.is_fenced, interval=0.005)
    last_commit = time.perf_counter()
    while time.perf_counter() < last_commit + QUIET_SECONDS:
        if (latest := cluster.admin.quorum().committed_offset) != offset:
            offset, last_commit = latest, time.perf_counter()
        time.sleep(0.005)

    for name in topics:
        for partition in cluster.admin.call("DescribeTopic", name=name).partitions:
            assert set(partition.isr) == set(partition.replicas) - {lost.id}
            assert partition.leader in partition.isr
    assert cluster.admin.quorum().committed_offset == offset, "it had not finished"
    return (last_commit - began) * 1000


def scale(bench: Bench) -> None:
    """2,000,000 partitions of 3 replicas: memory, restart, failover and a broker's loss"""
    count = bench.size(20_000, 200)
    prefix = f"{count * PARTITIONS_PER_TOPIC:,} partitions"
    with Cluster(bench.directory, controllers=3) as cluster:
        cluster.start()
        for broker_id in range(11, 11 + BROKERS):
            cluster.add_stand_in(broker_id)
        shape = {"count": count, "partitions": PARTITIONS_PER_TOPIC, "replicas": 3}
        load("create-topics", cluster.leader().controller_address, name="t", in_flight=16, **shape)

        def note_memory(when: str) -> None:
            cluster.await_voters()
            for label, field in [("resident", "VmRSS"), ("peak", "VmHWM")]:
                most = max(node.process.memory_mib(field) for node in cluster.controllers)
                bench.report.cost(f"{prefix}: {label} memory {when}, MiB", KELEK, most)

        note_memory("once created")
        for _, side, _, report in bench.turns({KELEK: cluster}, warm_ups=0):
            report.cost(f"{prefix}: restart, ms", side, restart_ms(cluster))
            elapsed = failover_ms(cluster, write_to_kelek, Node.kill)
            report.cost(f"{prefix}: failover after kill -9, ms", side, elapsed)
        elapsed = broker_loss_ms(cluster, [f"t-{i}" for i in range(count)])
        bench.report.cost(f"{prefix}: losing 1 of {BROKERS} brokers, ms", KELEK, elapsed)
        note_memory("after the loss")


def crowded(bench: Bench) -> None:
    """Creating one topic beside 200,000 others"""
    others, count = bench.size(200_000, 2000), bench.size(300, 20)
    with (
        Cluster(bench.directory / "full", controllers=3, brokers=1) as full,
        Cluster(bench.directory / "empty", controllers=3, brokers=1) as empty,
    ):
        sides = {
            KELEK: full.start().leader().controller_address,
            "Kelek, empty": empty.start().leader().controller_address,
        }
        load("create-topics", sides[KELEK], name="other", count=others, in_flight=64)
        for number, side, address, report in bench.turns(sides, warm_ups=1):
            figures = load("create-topics", address, name=f"new-{number}", count=count)
            report.cost(f"Create a topic beside {others:,}, ms", side, figures["median_ms"])
            written = (number + 1) * count
        assert len(full.admin.topic_names()) - others == len(empty.admin.topic_names()) == written
