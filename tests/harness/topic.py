"""A topic as an operator sees it: its leaders and in-sync replicas, and waits for them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from tests.harness import wire
from tests.harness.cluster import Cluster, Node, Properties
from tests.harness.wait import wait_for

NO_LEADER = -1


def ids(nodes: Iterable[Node]) -> list[int]:
    return [node.id for node in nodes]


def as_text(configs: Properties) -> Mapping[str, str]:
    return {key: str(value) for key, value in configs.items()}


class Topic:
    """Asks the active controller, so brokers may know a little less."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster = cluster
        self.name = name

    @classmethod
    def create(
        cls,
        cluster: Cluster,
        name: str,
        *assignments: Sequence[Node],
        partitions: int = 1,
        replicas: int = 3,
        configs: Properties | None = None,
    ) -> Self:
        """Each assignment is one partition's replicas, with its preferred leader first."""
        shape: dict[str, object] = {"partitions": partitions, "replication_factor": replicas}
        if assignments:
            shape = {"assignments": [{"replicas": ids(nodes)} for nodes in assignments]}
        cluster.admin.call("CreateTopic", name=name, configs=as_text(configs or {}), **shape)
        return cls(cluster, name)

    def configure(self, configs: Properties) -> None:
        edits = [{"name": key, "value": value} for key, value in as_text(configs).items()]
        self.cluster.admin.call("AlterConfigs", resource={"topic": self.name}, edits=edits)

    def delete(self) -> None:
        """Returns once every running broker would tell a client that there is no such topic."""
        self.cluster.admin.call("DeleteTopic", name=self.name)
        self._await_knowledge(False)

    def partitions(self) -> list[Any]:
        """Each is a Partition of admin.proto."""
        return list(self.cluster.admin.all_pages("DescribeTopic", "partitions", name=self.name))

    def partition(self, index: int = 0) -> Any:
        return self.partitions()[index]

    def await_known(self) -> Self:
        """Waits until no running broker would tell a client that there is no such topic."""
        self._await_knowledge(True)
        return self

    def _await_knowledge(self, exists: bool) -> None:
        def is_right(connection: wire.Connection) -> bool:
            return connection.knows(self.name) == exists

        for node in self.cluster.brokers:
            if node.running:
                with wire.Connection(node.kafka_address) as connection:
                    what = f"{node} to {'know' if exists else 'forget'} {self.name}"
                    wait_for(what, partial(is_right, connection))

    def await_leader(self, index: int = 0, *, among: Iterable[Node] | None = None) -> Node:
        """Waits until the partition has a leader that serves it."""
        candidates = {node.id: node for node in (self.cluster.brokers if among is None else among)}

        def serving() -> Node | None:
            node = candidates.get(self.partition(index).leader)
            if node is None:
                return None
            with wire.Connection(node.kafka_address, timeout=5) as connection:
                return node if connection.leads(self.name, index) else None

        what = f"one of {sorted(candidates)} to lead {self.name}-{index}"
        return wait_for(what, serving, ignoring=(OSError,))

    def await_no_leader(self, index: int = 0) -> None:
        what = f"{self.name}-{index} to have no leader"
        wait_for(what, lambda: self.partition(index).leader == NO_LEADER)

    def await_isr(self, nodes: Iterable[Node], index: int = 0) -> None:
        wanted = sorted(ids(nodes))
        what = f"the ISR of {self.name}-{index} to be {wanted}"
        wait_for(what, lambda: sorted(self.partition(index).isr) == wanted)

    def is_in_sync(self) -> bool:
        return all(
            one.leader != NO_LEADER and set(one.isr) == set(one.replicas)
            for one in self.partitions()
        )

    def await_in_sync(self) -> None:
        """After a kill, first wait for its effect: the old ISR is full too."""
        wait_for(f"every replica of {self.name} to be in sync", self.is_in_sync)

    def elect(self, index: int = 0, *, unclean: bool = False) -> int:
        """Returns Kafka's error code, as do the next two."""
        kind, partitions = "UNCLEAN" if unclean else "PREFERRED", [self._name(index)]
        reply = self.cluster.admin.call("ElectLeaders", kind=kind, partitions=partitions)
        return int(reply.results[0].error_code)

    def reassign(self, nodes: Iterable[Node], index: int = 0) -> int:
        targets = [{**self._name(index), "replicas": ids(nodes)}]
        reply = self.cluster.admin.call("AlterReassignments", targets=targets)
        return int(reply.results[0].error_code)

    def cancel_reassignment(self, index: int = 0) -> int:
        return self.reassign([], index)

    def reassignments(self) -> list[Any]:
        pages = self.cluster.admin.all_pages("ListReassignments", "reassignments", topic=self.name)
        return list(pages)

    def await_reassignments(self) -> None:
        wait_for(f"the reassignments of {self.name} to end", lambda: not self.reassignments())

    def _name(self, index: int) -> dict[str, object]:
        return {"topic": self.name, "index": index}
