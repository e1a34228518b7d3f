"""What a migration starts from: three Kafka 3.9 brokers on the ZooKeeper that Kafka ships.

Its brokers have the ids and the listeners of `Secure(make_cluster(1, 3))`, and the same token
secret. To keep one while you work on tests that do not stop it:

    python -m tests.migration.source /tmp/source &
    KELEK_SOURCE=/tmp/source pytest tests/migration
"""

import pickle
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any, Self

from tests.harness.apache import SMALL_JVM
from tests.harness.cluster import Cluster, Node, Properties
from tests.harness.java import Jars, java
from tests.harness.process import Command
from tests.harness.protocol import (
    TRANSIENT,
    Batch,
    Client,
    Error,
    Fields,
    Record,
    batch,
    errors_in,
    insist,
    now_ms,
    parse_batches,
)
from tests.harness.protocol_sasl import MECHANISMS, Login
from tests.harness.secure import DENY, Secure, acl, scram_credential, token_login
from tests.harness.wait import wait_for
from tests.harness.zookeeper import ZooKeeper
from tests.transactions.support import RawProducer

CHROOT = "/prod/kafka"
MINUTE_MS = 60_000
PROPERTIES = {
    "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "auto.leader.rebalance.enable": "false",
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 4 * 2**20,
    "log.index.size.max.bytes": 2**16,
    "num.io.threads": 2,
    "num.network.threads": 1,
    "replica.fetch.backoff.ms": 100,
    "controlled.shutdown.retry.backoff.ms": 100,
    # A busy machine must not look like a failure.
    "zookeeper.session.timeout.ms": 120_000,
    "zookeeper.connection.timeout.ms": 120_000,
    "replica.lag.time.max.ms": 120_000,
}

# What `populate` leaves. Each topic has three replicas, and these partitions and configs.
TOPICS: dict[str, tuple[int, dict[str, str]]] = {
    # Every codec, an idempotent producer, several segments, and two leader epochs in partition 0.
    "orders": (3, {"retention.ms": "-1", "segment.ms": str(MINUTE_MS)}),
    # Compacted, so that its offsets have gaps, with a tombstone.
    "profiles": (
        1,
        {
            "cleanup.policy": "compact",
            "min.cleanable.dirty.ratio": "0.01",
            "segment.ms": str(MINUTE_MS),
        },
    ),
    "payments": (2, {"min.insync.replicas": "2"}),  # Committed and aborted transactions.
    "trimmed": (1, {}),  # Ten records in two batches, deleted up to TRIMMED_START.
    "emptied": (1, {}),  # Five records, all deleted.
    "team1-idle.v2": (1, {}),  # Never written to.
}
ORDERS_IN_A_PARTITION = 30
TRIMMED_START = 7
COMMITTED_PAYMENTS = [b"paid-0", b"paid-2"]  # In each partition.
PROFILES = {b"ann": b"ann-3", b"bea": b"bea-3", b"cy": None, b"dee": b"dee-0"}
GROUPS = {
    "billing": {("orders", 0): 12, ("orders", 1): 30, ("orders", 2): 1},
    "audit-\N{SNOWMAN}": {("payments", 0): 2, ("trimmed", 0): 8},
}
SCRAM_USERS = {"alice": "SCRAM-SHA-256", "bob@example.com": "SCRAM-SHA-512"}
ACLS = [
    acl("alice", "read", "topic", "orders"),
    acl("alice", "read", "group", "billing"),
    acl("alice", "all", "topic", "team1-", prefixed=True),
    acl("alice", "write", "topic", "team1-idle.v2") | {"permission_type": DENY},
    acl("bob@example.com", "write", "transactional_id", "pay", prefixed=True),
    acl("bob@example.com", "describe", "cluster", "kafka-cluster") | {"host": "127.0.0.1"},
]
# An entity's name is None for the default.
QUOTAS: list[tuple[dict[str, str | None], str, float]] = [
    ({"user": "alice"}, "producer_byte_rate", 50e6),
    ({"user": None}, "consumer_byte_rate", 900e6),
    ({"user": "bob@example.com", "client-id": "night job"}, "request_percentage", 150.0),
    ({"client-id": "reports"}, "consumer_byte_rate", 20e6),
    ({"ip": "192.0.2.7"}, "connection_creation_rate", 100.0),
]


class SourceNode(Node):
    kept = False

    def properties(self) -> dict[str, object]:
        of_kraft = ("process.roles", "node.id", "controller.")
        kept = {k: v for k, v in super().properties().items() if not k.startswith(of_kraft)}
        return {"broker.id": self.id, **kept}

    @property
    def running(self) -> bool:
        return self.kept or super().running

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_process": None, "kept": True}


class Source(Cluster):
    """`bootstrap` is a plaintext listener for super users, and `secure` has the others."""

    token: Login  # Of alice.

    def __init__(self, root: Path, properties: Properties | None = None, brokers: int = 3) -> None:
        super().__init__(root, 1, brokers, PROPERTIES | dict(properties or {}))
        self.nodes = self.brokers
        self.zookeeper_server = ZooKeeper(root / "zookeeper")
        self.zookeeper = self.zookeeper_server.address + CHROOT
        self.properties["zookeeper.connect"] = self.zookeeper
        self.secure = Secure(self, MECHANISMS[:3])

    def add(self, roles: str, node_id: int) -> Node:
        self.nodes.append(SourceNode(self, node_id, roles))
        return self.nodes[-1]

    def command(self, node: Node) -> Command:
        return java("kafka.Kafka", node.config, options=SMALL_JVM, jars=Jars.OLD_KAFKA)

    def close(self) -> None:
        super().close()
        self.zookeeper_server.kill()

    def start(self) -> Self:
        self.zookeeper_server.start()
        for node in self.brokers:
            if not node.running:
                node.start()
        ids = {node.id for node in self.brokers}
        wait_for(
            "Kafka's brokers to know of each other",
            lambda: all(node.live_brokers() == ids for node in self.brokers),
            ignoring=(OSError,),
            timeout=300,
            interval=0.2,
        )
        return self

    def stop_broker(self, node: Node) -> None:
        """Cleanly. Unless it was the last, returns once it has left every ISR."""
        node.terminate()

        def has_left() -> bool:
            with self.client() as client:
                topics = client.ask("Metadata", 12, topics=None).topics
            return all(node.id not in one.isr_nodes for topic in topics for one in topic.partitions)

        if any(other.running for other in self.brokers):
            wait_for(f"{node} to leave every ISR", has_left)

    def client(self) -> Client:
        return Client(next(node for node in self.brokers if node.running).kafka_address)

    def change(self, api: str, version: int, /, **fields: Any) -> Fields:
        """Sends it to the controller, and expects no error."""

        def ask() -> Fields:
            with self.client() as seed:
                chosen = seed.ask("Metadata", 12, topics=[]).controller_id
            with Client(self[chosen].kafka_address) as controller:
                return controller.ask(api, version, **fields)

        reply = insist(ask)
        assert not errors_in(reply), reply
        return reply

    def create_topic(self, name: str, partitions: int = 1, configs: Any = None) -> None:
        topic = {
            "name": name,
            "num_partitions": partitions,
            "replication_factor": len(self.brokers),
            "configs": [{"name": key, "value": str(v)} for key, v in (configs or {}).items()],
        }
        self.change("CreateTopics", 4, topics=[topic], timeout_ms=MINUTE_MS)
        self._await_partitions(name, partitions)

    def grow_topic(self, name: str, partitions: int) -> None:
        topics = [{"name": name, "count": partitions, "assignments": None}]
        self.change("CreatePartitions", 2, topics=topics, timeout_ms=MINUTE_MS)
        self._await_partitions(name, partitions)

    def _await_partitions(self, name: str, partitions: int) -> None:
        """Kafka answers once its controller knows, and the next request may go to any broker."""

        def knows(node: Node) -> bool:
            with Client(node.kafka_address) as client:
                topics = client.ask("Metadata", 12, topics=None).topics
            led = [one.leader_id >= 0 for t in topics if t.name == name for one in t.partitions]
            return led == [True] * partitions

        for node in self.brokers:
            if node.running:
                wait_for(f"{node} to know {name}", partial(knows, node))

    def ask_leader(
        self, topic: str, partition: int, api: str, version: int, /, **fields: Any
    ) -> Fields:
        def ask() -> Fields:
            with self.client() as seed, seed.leader(topic, partition) as leader:
                return leader.ask(api, version, **fields)

        early = {Error.UNKNOWN_TOPIC_OR_PARTITION, Error.NOT_ENOUGH_REPLICAS}
        reply = insist(ask, TRANSIENT | early)
        assert not errors_in(reply), reply
        return reply

    def write(self, topic: str, content: bytes, partition: int = 0) -> None:
        """Returns once every replica in sync has the batch."""
        data = [{"name": topic, "partition_data": [{"index": partition, "records": content}]}]
        self.ask_leader(
            topic, partition, "Produce", 9, acks=-1, timeout_ms=MINUTE_MS, topic_data=data
        )

    def delete_before(self, topic: str, offset: int, partition: int = 0) -> None:
        topics = [{"name": topic, "partitions": [{"partition_index": partition, "offset": offset}]}]
        self.ask_leader(topic, partition, "DeleteRecords", 2, topics=topics, timeout_ms=MINUTE_MS)

    def commit(self, group: str, offsets: dict[tuple[str, int], int]) -> None:
        topics = [
            {"name": topic, "partitions": [{"partition_index": index, "committed_offset": offset}]}
            for (topic, index), offset in offsets.items()
        ]

        def ask() -> Fields:
            with self.client() as seed, seed.coordinator(group) as coordinator:
                return coordinator.ask("OffsetCommit", 8, group_id=group, topics=topics)

        assert not errors_in(reply := insist(ask)), reply

    def move_leader(self, topic: str, partition: int = 0) -> None:
        """To the next replica, which becomes the preferred one."""

        def described() -> Fields:
            with self.client() as client:
                found: Fields = client.describe_topic(topic).partitions[partition]
                return found

        first, *others = described().replica_nodes
        target = {"partition_index": partition, "replicas": [*others, first]}
        topics = [{"name": topic, "partitions": [target]}]
        self.change("AlterPartitionReassignments", 0, topics=topics, timeout_ms=MINUTE_MS)
        wait_for("the new order", lambda: described().replica_nodes[0] == others[0])
        chosen = [{"topic": topic, "partitions": [partition]}]
        self.change("ElectLeaders", 2, topic_partitions=chosen, timeout_ms=MINUTE_MS)
        wait_for("the new leader", lambda: described().leader_id == others[0])

    def await_in_sync(self) -> None:
        def is_in_sync(node: Node) -> bool:
            with Client(node.kafka_address) as client:
                topics = client.ask("Metadata", 12, topics=None).topics
            return bool(topics) and all(
                one.leader_id >= 0 and len(one.isr_nodes) == len(one.replica_nodes)
                for topic in topics
                for one in topic.partitions
            )

        for node in self.brokers:
            wait_for("Kafka's replicas to be in sync", partial(is_in_sync, node), interval=0.2)

    def populate(self) -> Self:
        for name, (partitions, configs) in TOPICS.items():
            self.create_topic(name, partitions, configs)
        self._write_profiles()
        self._write_orders()
        self._write_payments()
        for first in (0, 5):
            self.write("trimmed", batch(b"%d" % i for i in range(first, first + 5)))
        self.delete_before("trimmed", TRIMMED_START)
        self.write("emptied", batch([b"gone"] * 5))
        self.delete_before("emptied", 5)
        for group, offsets in GROUPS.items():
            self.commit(group, offsets)
        self._add_users()
        self.await_in_sync()
        for node in self.brokers:
            wait_for(f"{node} to compact", partial(_is_compacted, node), ignoring=(OSError,))
        return self

    def _write_orders(self) -> None:
        with self.client() as client:
            producer = client.insist("InitProducerId", 4, transactional_id=None).producer_id
        began = now_ms() - 60 * MINUTE_MS
        for step, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd", "none"]):
            if step == 3:
                self.move_leader("orders")
            for partition in range(3):
                records = [
                    Record(b"order-%d" % i, b"%d" % i, began + step * 40_000, [("step", b"x")])
                    for i in range(5 * step, 5 * step + 5)
                ]
                identity = {"producer_id": producer, "producer_epoch": 0, "base_sequence": 5 * step}
                self.write("orders", batch(records, codec=codec, **identity), partition)

    def _write_profiles(self) -> None:
        began = now_ms() - 60 * MINUTE_MS
        for version in range(4):
            for key in (b"ann", b"bea", b"cy"):
                value = PROFILES[key] if version == 3 else b"%s-%d" % (key, version)
                self.write("profiles", batch([Record(value, key, began)]))
        # A later record closes the segment, so that it can be compacted.
        self.write("profiles", batch([Record(PROFILES[b"dee"], b"dee")]))

    def _write_payments(self) -> None:
        producer = RawProducer(self.brokers[0].kafka_address, "payer", bumping=False)
        for number in range(4):
            commit = number % 2 == 0
            for partition in range(2):
                assert not producer.add("payments", partition)
                value = b"%s-%d" % (b"paid" if commit else b"refused", number)
                assert not producer.write("payments", value, partition)
            assert not producer.end(commit=commit)
        producer.await_state("CompleteAbort")

    def _add_users(self) -> None:
        self.change("CreateAcls", 3, creations=ACLS)
        entries = [
            {
                "entity": [{"entity_type": k, "entity_name": v} for k, v in entity.items()],
                "ops": [{"key": key, "value": value}],
            }
            for entity, key, value in QUOTAS
        ]
        self.change("AlterClientQuotas", 1, entries=entries)
        for user, mechanism in SCRAM_USERS.items():
            credential = scram_credential(user, mechanism)
            self.change("AlterUserScramCredentials", 0, upsertions=[credential])
            self.secure.await_login(self.login(user))
        with self.secure.connect(self.login("alice")) as alice:
            self.token = token_login(alice.insist("CreateDelegationToken", 2, max_lifetime_ms=-1))
        self.secure.await_login(self.token)

    def login(self, user: str) -> Login:
        return self.secure.login(user, SCRAM_USERS[user])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"admin": None, "zookeeper_server": None}

    @classmethod
    def attach(cls, root: Path) -> "Source":
        """The one that another process keeps there."""
        found: Source = pickle.loads((root / "source.pickle").read_bytes())
        return found

    def keep(self) -> None:
        """Until SIGTERM."""
        (self.root / "source.pickle").write_bytes(pickle.dumps(self))
        print(f"--zookeeper={self.zookeeper} --bootstrap-server={self.bootstrap}", flush=True)
        signal.pause()


def _is_compacted(node: Node) -> bool:
    batches: list[Batch] = parse_batches(node.stored("profiles"))
    return sum(len(each.records) for each in batches) == len(PROFILES)


if __name__ == "__main__":
    from tests.migration import source  # So that the pickle names this module.

    with source.Source(Path(sys.argv[1]).resolve()) as to_keep:
        to_keep.start().populate().keep()
