"""Very large metadata. Apache Kafka does not fit beside these on a small machine."""

import json
import random
import time
from contextlib import suppress

from confluent_kafka import KafkaError, Message, Producer

from tests.harness.cluster import Cluster, Node
from tests.harness.process import BAZEL_BIN, run
from tests.harness.protocol import Client
from tests.harness.topic import Topic
from tests.harness.wait import PATIENCE, wait_for
from tests.harness.znodes import Znodes, cluster_znodes, topic_znodes
from tests.harness.zookeeper import ZooKeeper
from tools.benchmarks.bench import Bench, load
from tools.benchmarks.failover_scenarios import accepts_a_write
from tools.benchmarks.quorum_scenarios import failover_ms, write_to_kelek
from tools.benchmarks.report import KELEK

BROKERS = 6
PARTITIONS_PER_TOPIC = 100
QUIET_SECONDS = 1
OPEN_FILES = 4096
TWO_IN_SYNC = {"min.insync.replicas": 2}
TOPICS_CHECKED = 1000
ACL_BENCHMARK = BAZEL_BIN / "tools/benchmarks/acl/acl_bench"
NO_KAFKA = "Kafka is not run at this size: it keeps files open for every replica."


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


def await_last_commit(cluster: Cluster) -> tuple[int, float]:
    """Waits until the metadata has stopped changing. Returns its offset, and since when."""
    offset, last_commit = -1, time.perf_counter()
    while time.perf_counter() < last_commit + QUIET_SECONDS:
        if (latest := cluster.admin.quorum().committed_offset) != offset:
            offset, last_commit = latest, time.perf_counter()
        time.sleep(0.005)
    return offset, last_commit


def create_topics(cluster: Cluster, count: int) -> list[Topic]:
    shape = {"count": count, "partitions": PARTITIONS_PER_TOPIC, "replicas": 3}
    load("create-topics", cluster.leader().controller_address, name="t", in_flight=16, **shape)
    return [Topic(cluster, f"t-{i}") for i in range(count)]


def broker_loss_ms(cluster: Cluster, topics: list[Topic]) -> float:
    """From a broker's death to the last of the commits that take it out of every partition."""
    lost = cluster.stand_ins[0]
    began = time.perf_counter()
    lost.kill()
    wait_for("the broker to be fenced", lost.is_fenced, interval=0.005)
    offset, last_commit = await_last_commit(cluster)

    for topic in random.sample(topics, min(len(topics), TOPICS_CHECKED)):
        for partition in topic.partitions():
            assert set(partition.isr) == set(partition.replicas) - {lost.id}
            assert partition.leader in partition.isr
    assert cluster.admin.quorum().committed_offset == offset, "it had not finished"
    return (last_commit - began) * 1000


def scale(bench: Bench) -> None:
    """1, 2 and 10 million partitions of 3 replicas: memory, restart, failover, a broker's loss"""
    for count in sorted([*bench.tenfold(100_000, 200), bench.size(20_000, 40)]):
        scale_at(bench, count)


def scale_at(bench: Bench, count: int) -> None:
    prefix = f"{count * PARTITIONS_PER_TOPIC:,} partitions"
    with Cluster(bench.directory / str(count), controllers=3) as cluster:
        cluster.start()
        for broker_id in range(11, 11 + BROKERS):
            cluster.add_stand_in(broker_id)
        began = time.perf_counter()
        topics = create_topics(cluster, count)
        bench.report.cost(f"{prefix}: creating them, s", KELEK, time.perf_counter() - began)

        def note_memory(when: str) -> None:
            cluster.await_voters()
            for label, field in [("resident", "VmRSS"), ("peak", "VmHWM")]:
                most = max(node.process.memory_mib(field) for node in cluster.controllers)
                bench.report.cost(f"{prefix}: {label} memory {when}, MiB", KELEK, most)

        note_memory("once created")
        for _, side, _, report in bench.turns({KELEK: cluster}, warm_ups=0, rounds=3):
            report.cost(f"{prefix}: restart, ms", side, restart_ms(cluster))
            elapsed = failover_ms(cluster, write_to_kelek, Node.kill)
            report.cost(f"{prefix}: failover after kill -9, ms", side, elapsed)
        elapsed = broker_loss_ms(cluster, topics)
        bench.report.cost(f"{prefix}: losing 1 of {BROKERS} brokers, ms", KELEK, elapsed)
        note_memory("after the loss")


def crowded(bench: Bench) -> None:
    """Creating one topic beside 20,000 and 200,000 others"""
    count, present, written = bench.size(300, 20), 0, 0
    with (
        Cluster(bench.directory / "full", controllers=3, brokers=1) as full,
        Cluster(bench.directory / "empty", controllers=3, brokers=1) as empty,
    ):
        sides = {
            KELEK: full.start().leader().controller_address,
            "Kelek, empty": empty.start().leader().controller_address,
        }
        for others in bench.tenfold(200_000, 2000):
            more = others - present
            load("create-topics", sides[KELEK], name=f"other-{others}", count=more, in_flight=64)
            present = others
            for number, side, address, report in bench.turns(sides, warm_ups=1):
                figures = load("create-topics", address, name=f"new-{others}-{number}", count=count)
                report.cost(f"Create a topic beside {others:,}, ms", side, figures["median_ms"])
                written += count if side == KELEK else 0
        assert len(full.admin.topic_names()) - present == len(empty.admin.topic_names()) == written


def acls(bench: Bench) -> None:
    """The authorizer alone, among 100,000 and 1,000,000 ACLs that keep changing"""
    for count in bench.tenfold(1_000_000, 10_000):
        for _, side, program, report in bench.turns({KELEK: ACL_BENCHMARK}, warm_ups=0, rounds=3):
            figures = json.loads(run([program, f"--acls={count}"]).stdout)
            assert figures["acls"] >= count and figures["changes"] > 0, figures
            report.cost(f"A decision among {count:,} ACLs, ns", side, figures["nanoseconds"])


def await_a_write(cluster: Cluster, topic: Topic) -> None:
    def any_accepts() -> bool:
        for node in cluster.brokers:
            with suppress(OSError), Client(node.kafka_address) as client:
                if accepts_a_write(client, topic.name):
                    return True
        return False

    wait_for(f"a write to {topic.name}", any_accepts, timeout=4 * PATIENCE)


def idle(bench: Bench) -> None:
    """3 brokers with 200,000 and 2,000,000 idle partitions: memory, CPU and cold start"""
    bench.report.note(NO_KAFKA)
    for count in bench.tenfold(20_000, 100):
        idle_at(bench, count)


def idle_at(bench: Bench, count: int) -> None:
    watch_seconds = bench.size(10, 1)
    prefix = f"{count * PARTITIONS_PER_TOPIC:,} idle partitions"
    with Cluster(bench.directory / str(count), 3, 3, TWO_IN_SYNC) as cluster:
        topics = create_topics(cluster.start(), count)
        sample = topics[:: count // 10]

        def note(measure: str, value: float) -> None:
            bench.report.cost(f"{prefix}: {measure}", KELEK, value)

        def settle() -> float:
            for topic in sample:
                topic.await_in_sync()
            return await_last_commit(cluster)[1]

        def note_the_busiest_broker(when: str) -> None:
            servers = [node.process for node in cluster.brokers]
            before = [server.cpu_seconds() for server in servers]
            time.sleep(watch_seconds)
            used = max(one.cpu_seconds() - cpu for one, cpu in zip(servers, before, strict=True))
            note(f"CPU {when}, % of a core", used * 100 / watch_seconds)
            for label, field in [("resident", "VmRSS"), ("peak", "VmHWM")]:
                note(f"{label} memory {when}, MiB", max(one.memory_mib(field) for one in servers))

        def stop_cleanly() -> None:
            for node in reversed(cluster.nodes):
                node.stop()

        settle()
        note_the_busiest_broker("once created")
        for how, stop in [("a clean stop", stop_cleanly), ("kill -9", cluster.kill)]:
            stop()
            began = time.perf_counter()
            for node in cluster.nodes:
                node.start()
            for topic in sample:
                await_a_write(cluster, topic)
            note(f"start after {how}, until it takes writes, s", time.perf_counter() - began)
            note(f"start after {how}, until the metadata rests, s", settle() - began)
        note_the_busiest_broker("after the starts")


def wide(bench: Bench) -> None:
    """2,000 and 20,000 partitions of 3 replicas, all being written, under ulimit -n 4096"""
    bench.report.note(NO_KAFKA)
    for count in bench.tenfold(200, 10):
        wide_at(bench, count)


def wide_at(bench: Bench, count: int) -> None:
    rounds = bench.size(4, 2)
    partitions = count * PARTITIONS_PER_TOPIC
    prefix = f"{partitions:,} written partitions"
    with Cluster(bench.directory / str(count), properties=TWO_IN_SYNC, combined=3) as cluster:
        for node in cluster.nodes:
            node.launcher = ["prlimit", f"--nofile={OPEN_FILES}"]
        topics = create_topics(cluster.start(), count)
        outcomes: list[KafkaError | int | None] = []

        def answered(error: KafkaError | None, message: Message) -> None:
            outcomes.append(error or message.offset())

        config = {"bootstrap.servers": cluster.bootstrap, "log_level": 2}
        producer = Producer({**config, "enable.idempotence": True})
        servers = [node.process for node in cluster.nodes]

        def cpu_seconds() -> dict[str, float]:
            of_servers = sum(server.cpu_seconds() for server in servers)
            return {"server": of_servers, "client": time.process_time()}

        for number in range(rounds):
            outcomes.clear()
            began, cpu_before = time.perf_counter(), cpu_seconds()
            for topic in topics:
                for index in range(PARTITIONS_PER_TOPIC):
                    producer.produce(topic.name, b"v" * 100, partition=index, on_delivery=answered)
            producer.flush(4 * PATIENCE)
            elapsed = time.perf_counter() - began
            assert outcomes == [number] * partitions, (len(outcomes), set(outcomes))
            label = "a further record" if number else "the first record"
            bench.report.cost(f"{prefix}: {label} to each, s", KELEK, elapsed)
            for whose, cpu in cpu_seconds().items():
                bench.report.cost(
                    f"{prefix}: {label}, {whose} CPU, s", KELEK, cpu - cpu_before[whose]
                )

        for topic in topics:
            topic.await_in_sync()
        files = max(server.open_files() for server in servers)
        bench.report.cost(f"{prefix}: open files of a node", KELEK, files)
        memory = max(server.memory_mib("VmHWM") for server in servers)
        bench.report.cost(f"{prefix}: peak memory of a node, MiB", KELEK, memory)


def time_import(cluster: Cluster, zookeeper: ZooKeeper, *, changes: bool) -> float:
    began = time.perf_counter()
    result = cluster.cli("migrate", "import", "--json", f"--zookeeper={zookeeper.address}")
    assert json.loads(result.stdout)["result"]["changed"] == changes
    return time.perf_counter() - began


def import_from_zookeeper(bench: Bench) -> None:
    """Importing 20,000 and 200,000 partitions of 3 replicas from ZooKeeper"""
    few, many = bench.tenfold(20_000, 200)
    import_at(bench, few, rounds=3)
    import_at(bench, many, rounds=1)


def import_at(bench: Bench, count: int, rounds: int) -> None:
    directory, width = bench.directory / str(count), 10
    prefix = f"{count * width:,} partitions in {count:,} topics"
    assignments = [[11 + (index + i) % BROKERS for i in range(3)] for index in range(width)]
    with ZooKeeper(directory / "zookeeper").start() as zookeeper:
        with Znodes(zookeeper.address) as znodes:
            znodes.put(cluster_znodes("source"))
            for first in range(0, count, 200):
                names = [f"t-{i}" for i in range(first, min(first + 200, count))]
                trees = (topic_znodes(name, assignments, {"retention.ms": "-1"}) for name in names)
                znodes.put({path: data for tree in trees for path, data in tree.items()})
        for number, side, _, report in bench.turns({KELEK: zookeeper}, warm_ups=0, rounds=rounds):
            with Cluster(directory / f"target-{number}", controllers=3) as cluster:
                cluster.start()
                for label, changes in [("import", True), ("rerun", False)]:
                    seconds = time_import(cluster, zookeeper, changes=changes)
                    report.cost(f"{prefix}: {label}, s", side, seconds)
                topics = list(cluster.admin.all_pages("ListTopics", "topics", page_size=10_000))
                assert [topic.partitions for topic in topics] == [width] * count
                last = Topic(cluster, f"t-{count - 1}").partitions()
                assert [partition.replicas for partition in last] == assignments
