"""Writers and readers on one cluster, and the verdict on what they saw."""

from collections import Counter
from contextlib import ExitStack, suppress
from typing import Any, Self

from tests.faults.records.checker import check
from tests.faults.records.clients import (
    LAST_WRITER,
    PROMPT,
    Config,
    IdempotentWriter,
    TransactionalWriter,
    Writer,
)
from tests.faults.records.history import History, Outcome, Partition, Reading
from tests.faults.records.reader import Reader
from tests.harness.cluster import Cluster
from tests.harness.topic import Topic
from tests.harness.wait import wait_for

PROPERTIES = {
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
}
PARTITIONS = 4
FINDINGS_SHOWN = 30
# It retries on a new connection what a stalled broker may yet carry out. A transactional client
# must not: without an epoch for each transaction, its late EndTxn could end the next one.
IMPATIENT = {"socket.timeout.ms": 400, "request.timeout.ms": 300}


class Workload:
    """Runs within a `with` block. Plain and transactional records share the partitions."""

    def __init__(
        self, cluster: Cluster, client_config: Config = PROMPT, *, with_offsets: bool = True
    ) -> None:
        self.history = History()
        self._cluster = cluster
        self._with_offsets = with_offsets
        self._config = {"bootstrap.servers": cluster.bootstrap, **client_config}
        configs = {"segment.ms": 10_000}
        self.topic = Topic.create(cluster, "records", partitions=PARTITIONS, configs=configs)
        self.topic.await_known()
        self._partitions = [Partition(self.topic.name, i) for i in range(PARTITIONS)]
        self._writing, self._reading = ExitStack(), ExitStack()
        self._writers: list[Writer] = []
        self._readers: list[Reader] = []

    def __enter__(self) -> Self:
        shared = self.history, self._partitions
        with ExitStack() as on_failure:
            on_failure.push(self)
            for writer in (
                IdempotentWriter("patient", *shared, self._config),
                IdempotentWriter("impatient", *shared, self._config | IMPATIENT),
                TransactionalWriter(
                    "clerk", *shared, self._config, with_offsets=self._with_offsets
                ),
                TransactionalWriter("teller", *shared, self._config, with_offsets=False),
            ):
                self._writers.append(self._writing.enter_context(writer))
            self._read("a live reader", committed_only=False)
            self._read("a live reader of commits", committed_only=True)
            if rack := self._cluster.brokers[0].overrides.get("broker.rack"):
                self._read("a reader of followers", True, {"client.rack": rack})
            on_failure.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        try:
            self._writing.__exit__(*failure)
        finally:
            self._reading.__exit__(*failure)

    def _read(self, name: str, committed_only: bool, config: Config | None = None) -> None:
        self.history.readings.append(Reading(name, committed_only))
        reader = Reader(self.history.readings[-1], self._partitions, self._config | (config or {}))
        self._readers.append(self._reading.enter_context(reader))

    def await_progress(self) -> None:
        for client in (*self._writers, *self._readers):
            client.await_progress()

    def finish(self) -> None:
        """Stops writing, reads everything once more, and fails on any anomaly."""
        self._writing.close()
        last = IdempotentWriter(LAST_WRITER, self.history, self._partitions, self._config)
        last.write_to_each()
        last.finish()
        last.close()
        self._read("a late reader", committed_only=False)
        self._read("a late reader of commits", committed_only=True)
        for reader in self._readers:
            reader.await_end()
        self._reading.close()

        self.topic.await_in_sync()
        # A coordinator may write a marker again at any time. Lasting differences are for `check`.
        with suppress(TimeoutError):
            wait_for("the replicas to be equal", self._read_replicas)

        print(self.summary())
        findings = check(self.history)
        assert not findings, "\n".join(map(str, [len(findings), *findings[:FINDINGS_SHOWN]]))

    def _read_replicas(self) -> bool:
        """Returns whether those of each partition are equal."""
        for partition, state in zip(self._partitions, self.topic.partitions(), strict=True):
            copies = {broker: self._cluster[broker].stored(*partition) for broker in state.replicas}
            assert all(copies.values()), f"a replica of {partition} has no records"
            self.history.replicas[partition] = copies
        return all(len(set(copies.values())) == 1 for copies in self.history.replicas.values())

    def outcomes(self) -> Counter[Outcome]:
        transactions = {send.transaction for send in self.history.sends}
        return Counter(one.outcome for one in transactions if one)

    def transaction_errors(self) -> Counter[str]:
        writers = [one for one in self._writers if isinstance(one, TransactionalWriter)]
        return sum((writer.errors for writer in writers), Counter())

    def summary(self) -> str:
        outcomes = {outcome.value: count for outcome, count in self.outcomes().items()}
        epochs = sum(partition.leader_epoch for partition in self.topic.partitions())
        return (
            f"{len(self.history.sends)} records in {epochs} leader epochs; "
            f"transactions {outcomes}, with errors {dict(self.transaction_errors())}"
        )
