"""A librdkafka consumer that notes all that it gets, and outlives that library's own faults."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from tests.faults.records.clients import LAST_WRITER, Config
from tests.faults.records.history import Partition, Reading, Record
from tests.harness.clients import NO_GROUP
from tests.harness.traffic import Traffic, in_background


def _may_be_a_stale_answer(error: KafkaError) -> bool:
    """Whether a report of truncation may be librdkafka's own mistake.

    It asks a new leader where the epoch of its position ends, and holds the answer against the
    position that it has by then, which a reply from the old leader may have moved to a later epoch.
    """
    epochs = re.search(r"truncation detected .*epoch (\d+)\): .*epoch (\d+)\)", error.str())
    return epochs is not None and int(epochs[2]) < int(epochs[1])


class Reader(Traffic):
    """Reads every partition from its start. A log that shrinks under it fails the step."""

    PAUSE = 0.05
    STUCK_SECONDS = 10
    BROKEN_LOG = frozenset(
        {KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError._BAD_MSG}
    )

    def __init__(self, reading: Reading, partitions: Sequence[Partition], config: Config) -> None:
        super().__init__()
        self.name = reading.reader
        self._records = reading.records
        self._partitions = partitions
        self._unfinished = set(partitions)
        self._last: dict[Partition, tuple[Record, int | None]] = {}  # With its leader's epoch.
        self._config = {
            **NO_GROUP,
            "isolation.level": "read_committed" if reading.committed_only else "read_uncommitted",
            "auto.offset.reset": "error",
            "check.crcs": True,
            "fetch.error.backoff.ms": 50,
            "statistics.interval.ms": 1000,
            "stats_cb": lambda _: self._note_pulse(),
            **config,
        }
        self._start_consumer()

    def replace_consumer(self) -> None:
        """The next one must find the last record of each partition unchanged."""
        in_background(self._consumer.close)
        self._start_consumer()

    def _start_consumer(self) -> None:
        offsets = {partition: record.offset for partition, (record, _) in self._last.items()}
        self._rereading = set(offsets)
        self._consumer = Consumer(self._config)
        self._consumer.assign([TopicPartition(*p, offsets.get(p, 0)) for p in self._partitions])
        self._note_pulse()

    def _note_pulse(self) -> None:
        self._pulse_at = time.monotonic()

    def _consume(self) -> list[Message] | None:
        """None if librdkafka has deadlocked, as it can when a broker leaves its list of brokers.

        Its main thread then sends no more statistics, which no broker can bring about otherwise.
        """
        consumer, messages = self._consumer, []
        polling = in_background(lambda: messages.extend(consumer.consume(10_000, timeout=0)))
        try:
            polling.result(self.STUCK_SECONDS)
        except TimeoutError:
            return None
        return messages if time.monotonic() - self._pulse_at < self.STUCK_SECONDS else None

    def step(self) -> None:
        messages = self._consume()
        if messages is None:
            print(f"{self.name} replaces a consumer that is stuck")
            return self.replace_consumer()
        for message in messages:
            if not (error := message.error()):
                self._note(message)
            elif _may_be_a_stale_answer(error):
                print(f"{self.name} replaces a consumer that reports: {error}")
                return self.replace_consumer()
            else:
                assert error.code() not in self.BROKEN_LOG, f"{self.name}: {error}"
        return None

    def _note(self, message: Message) -> None:
        partition = Partition(message.topic() or "", message.partition() or 0)
        key = (message.key() or b"").decode(errors="backslashreplace")
        record = Record(partition, message.offset() or 0, key, message.value() or b"")
        found = record, message.leader_epoch()
        if partition in self._rereading:
            self._rereading.remove(partition)
            assert found == self._last[partition], f"{self.name}: {self._last[partition]} is gone"
            return
        self._records.append(record)
        self._last[partition] = found
        if key.startswith(LAST_WRITER):
            self._unfinished.discard(partition)

    def await_progress(self, steps: int = 1) -> None:
        goal = len(self._records) + steps
        self._await(lambda: len(self._records) >= goal or not self._unfinished)

    def await_end(self) -> None:
        """A transaction that hangs keeps a reader of committed records from ever getting there."""
        try:
            self._await(lambda: not self._unfinished and not self._rereading)
        except TimeoutError as error:
            error.add_note(f"it never saw the end of {self._unfinished | self._rereading}")
            raise

    def close(self) -> None:
        with suppress(TimeoutError):
            in_background(self._consumer.close).result(self.STUCK_SECONDS)
