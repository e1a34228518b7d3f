"""Three nodes with both roles, beside Apache Kafka. Every partition has three replicas."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from multiprocessing import get_context
from typing import Any

from confluent_kafka import Consumer

from tests.harness import wire
from tests.harness.cluster import Cluster, Node
from tests.harness.protocol import Client, Error, errors_in
from tests.harness.topic import ids
from tests.harness.wait import wait_for
from tools.benchmarks.bench import NO_LINGER, Bench, Sides, load
from tools.benchmarks.broker_scenarios import DELETE_AT_ONCE

HEARTBEAT_MS = 500
PROPERTIES = {
    "min.insync.replicas": 2,
    **DELETE_AT_ONCE,
    # With their defaults, these timers would be all that `group` measures.
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.heartbeat.interval.ms": HEARTBEAT_MS,
    "group.consumer.min.heartbeat.interval.ms": HEARTBEAT_MS,
}
# Where Kafka's defaults make it wait, or copy in small pieces.
TUNING = {
    **NO_LINGER,
    "group.coordinator.append.linger.ms": 0,
    "group.consumer.assignment.interval.ms": 0,
    "add.partitions.to.txn.retry.backoff.ms": 1,
    "num.replica.fetchers": 2,
    "replica.fetch.max.bytes": 8 * 2**20,
    # The kernel then sizes them.
    "replica.socket.receive.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
    "socket.send.buffer.bytes": -1,
}
READ_COMMITTED = 1


def three_nodes(bench: Bench) -> AbstractContextManager[Sides]:
    return bench.kelek_and_kafka(combined=3, properties=PROPERTIES, tuning=TUNING)


def create_topic(cluster: Cluster, name: str, leaders: Sequence[Node]) -> None:
    """One partition for each of the leaders. Returns once they all answer."""
    assignments = [
        {"partition_index": i, "broker_ids": ids(sorted(cluster.nodes, key=lambda n: n is not one))}
        for i, one in enumerate(leaders)
    ]
    topic = {"name": name, "num_partitions": -1, "replication_factor": -1}
    with Client(leaders[0].kafka_address) as client:
        reply = client.insist("CreateTopics", 4, topics=[{**topic, "assignments": assignments}])
    assert not errors_in(reply), reply
    for index, leader in enumerate(leaders):
        await_empty_partition(leader, name, index)


def await_empty_partition(leader: Node, topic: str, index: int) -> None:
    with wire.Connection(leader.kafka_address) as connection:
        wait_for(f"{topic}-{index} to answer", lambda: connection.end_offset(topic, index) == 0)


def delete_topic(cluster: Cluster, name: str) -> None:
    with wire.Connection(cluster[1].kafka_address) as connection:
        assert connection.delete_topic(name) == Error.NONE


def committed_offset(cluster: Cluster, group: str, topic: str) -> int:
    topics = [{"name": topic, "partition_indexes": [0]}]
    with Client(cluster[1].kafka_address) as seed, seed.coordinator(group) as coordinator:
        reply = coordinator.insist("OffsetFetch", 7, group_id=group, topics=topics)
    return int(reply.topics[0].partitions[0].committed_offset)


def offsets(bench: Bench, sides: Sides) -> None:
    """Offset commits by 64 groups"""
    groups, millis = bench.size(64, 4), bench.size(2000, 200)
    for number, side, cluster, report in bench.turns(sides, warm_ups=3):
        topic = f"offsets-{number}"
        create_topic(cluster, topic, cluster.nodes)
        figures = load("offsets", cluster.bootstrap, name=topic, in_flight=groups, millis=millis)
        report.rate(f"Offset commits, {groups} groups, a second", side, figures["per_second"])
        report.cost("An offset commit's median latency, ms", side, figures["median_ms"])
        total = sum(committed_offset(cluster, f"{topic}-{i}", topic) for i in range(groups))
        assert total == figures["amount"] + groups


def await_stable_offsets(cluster: Cluster, topic: str, total: float) -> None:
    def stable_offset(index: int, leader: Node) -> int:
        topics = [{"name": topic, "partitions": [{"partition_index": index, "timestamp": -1}]}]
        with Client(leader.kafka_address) as client:
            reply = client.insist(
                "ListOffsets", 6, replica_id=-1, isolation_level=READ_COMMITTED, topics=topics
            )
        return int(reply.topics[0].partitions[0].offset)

    wait_for(
        f"{total} stable offsets",
        lambda: sum(stable_offset(*each) for each in enumerate(cluster.nodes)) == total,
    )


def transactions(bench: Bench, sides: Sides) -> None:
    """Transactions of one record in each of two partitions, by 32 producers"""
    producers = bench.size(32, 3)
    shape = {"partitions": 3, "in_flight": producers, "millis": bench.size(2000, 200)}
    for number, side, cluster, report in bench.turns(sides, warm_ups=3):
        topic = f"transactions-{number}"
        create_topic(cluster, topic, cluster.nodes)
        figures = load("transactions", cluster.bootstrap, name=topic, **shape)
        report.rate(f"Transactions, {producers} producers, a second", side, figures["per_second"])
        report.cost("A transaction's median latency, ms", side, figures["median_ms"])
        # Each leaves two records and two markers.
        await_stable_offsets(cluster, topic, 4 * (figures["amount"] + producers))


class Member:
    def __init__(self, config: dict[str, Any]) -> None:
        self.consumer = Consumer(config)
        self.owned: set[int] = set()

    def join(self, topic: str) -> None:
        self.consumer.subscribe(
            [topic],
            on_assign=lambda _, gained: self.owned.update(one.partition for one in gained),
            on_revoke=lambda _, lost: self.owned.difference_update(one.partition for one in lost),
        )


# They end with their process. One that closes can hold Python's lock until a rebalance is over,
# which the others then cannot join.
UNCLOSED: list[Member] = []


def settling_ms(config: dict[str, Any], topic: str, size: int) -> float:
    """From the first subscription until each member owns a partition of its own."""
    members = UNCLOSED
    members += [Member(config) for _ in range(size)]

    def is_settled() -> bool:
        for member in members:
            member.consumer.poll(0)
        shares = {frozenset(member.owned) for member in members if len(member.owned) == 1}
        return len(shares) == size

    began = time.perf_counter()
    for member in members:
        member.join(topic)
    try:
        wait_for(f"group {config['group.id']} to settle", is_settled)
    except TimeoutError as error:
        counts = Counter(len(member.owned) for member in members)
        raise TimeoutError(f"{error}; members by their number of partitions: {counts}") from None
    return (time.perf_counter() - began) * 1000


def group(bench: Bench, sides: Sides) -> None:
    """A group of 200 librdkafka consumers that start together"""
    size = bench.size(200, 5)
    protocols: dict[str, dict[str, int]] = {
        "classic": {"heartbeat.interval.ms": HEARTBEAT_MS},
        "consumer": {},
    }
    for cluster in sides.values():
        create_topic(cluster, "group", [cluster.nodes[i % 3] for i in range(size)])
        committed_offset(cluster, "nobody", "group")  # So that the offsets topic is there.
    for number, side, cluster, report in bench.turns(sides, warm_ups=1, rounds=3):
        for protocol, settings in protocols.items():
            config = {
                "bootstrap.servers": cluster.bootstrap,
                "group.id": f"{protocol}-{number}",
                "group.protocol": protocol,
                "log_level": 2,
                **settings,
            }
            # Each client uses up one of a process's 1,024 thread-local keys for good.
            with get_context("spawn").Pool(1) as process:
                elapsed = process.apply(settling_ms, (config, "group", size))
            report.cost(f"{size} members settle, {protocol} protocol, ms", side, elapsed)
    for cluster in sides.values():
        delete_topic(cluster, "group")
