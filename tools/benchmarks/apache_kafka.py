"""Apache Kafka, run from its jars with the same properties files as Kelek."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from tests.harness import wire
from tests.harness.cluster import Cluster, Node
from tests.harness.java import java
from tests.harness.process import Command, run
from tests.harness.wait import wait_for

CLUSTER_ID = "a2VsZWstYmVuY2htYXJrcw"
# What kafka-server-start.sh passes by default.
SERVER_OPTIONS = (
    "-Xmx1G",
    "-Xms1G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
)


def format_storage(node: Node) -> None:
    node.config.write_text(node.config_text())
    run(java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", node.config))


class KafkaCluster(Cluster):
    def command(self, node: Node) -> Command:
        return java("kafka.Kafka", node.config, options=SERVER_OPTIONS)

    def format(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(format_storage, [n for n in self.nodes if not n.data.exists()]))

    def start(self) -> Self:
        self.format()
        return super().start()

    def leader(self) -> Node:
        return wait_for("Kafka to elect a leader", self._quorum)[0]

    def await_voters(self) -> None:
        # The leader's account of a voter that was just killed can still look current.
        wait_for("Kafka's voters to answer", self._ask_every_voter, ignoring=(OSError,))
        wait_for("Kafka's voters to catch up", lambda: (found := self._quorum()) and found[1])

    def _ask_every_voter(self) -> bool:
        for node in self.controllers:
            with wire.Connection(node.controller_address) as connection:
                connection.exchange(wire.request(wire.Api.API_VERSIONS, 0, b""))
        return True

    def _quorum(self) -> tuple[Node, bool] | None:
        """The leader, and whether every voter has all that is committed."""
        # A flexible version: counts and lengths are one too high, and each 0 ends a set of tags.
        body = b"\0\x02\x13__cluster_metadata\x02" + wire.pack("i", 0) + b"\0\0\0"
        for node in self.controllers:
            with suppress(OSError), wire.Connection(node.controller_address, 5) as connection:
                reply = connection.exchange(wire.request(wire.Api.DESCRIBE_QUORUM, 0, body))
                if reply.unpack("bhb") != (0, wire.Error.NONE, 2):
                    continue
                reply.take(reply.number("b") - 1)
                _, _, error, leader, _, committed, voters = reply.unpack("bihiiqb")
                if not error and committed > 0:
                    ends = [reply.unpack("iqb")[1] for _ in range(voters - 1)]
                    return self[leader], min(ends) >= committed
        return None
