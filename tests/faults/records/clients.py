"""librdkafka producers that write down all that they do."""

import contextlib
import functools
import itertools
import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from tests.faults.records.history import (
    History,
    Outcome,
    Partition,
    Send,
    Transaction,
)
from tests.harness.clients import NO_GROUP
from tests.harness.traffic import Traffic, in_background
from tests.harness.wait import PATIENCE, wait_for

T = TypeVar("T")
Config = dict[str, Any]

# A client that is quick to come back is at work when the next fault strikes.
PROMPT = {
    "reconnect.backoff.ms": 20,
    "reconnect.backoff.max.ms": 100,
    "retry.backoff.ms": 20,
    "retry.backoff.max.ms": 100,
    "topic.metadata.refresh.interval.ms": 1000,
    "log_level": 2,
}
LAST_WRITER = "last"


class Writer(Traffic):
    """Sends records that no other send has, and notes each answer."""

    def __init__(self, name: str, history: History, partitions: Sequence[Partition]) -> None:
        super().__init__()
        self.name = name
        self._history = history
        self._partitions = partitions
        self._random = random.Random(name)
        self._sequences = itertools.count()
        self._failures: list[str] = []
        self._sent: Counter[Partition] = Counter()
        self._acknowledged: Counter[Partition] = Counter()

    def _send(
        self, producer: Producer, partition: Partition, transaction: Transaction | None = None
    ) -> None:
        value = self._random.randbytes(self._random.randrange(1, 200))
        send = Send(self.name, next(self._sequences), partition, value, transaction)

        def answered(error: KafkaError | None, message: Message) -> None:
            if error:
                self._failures.append(f"{send.key} to {partition}: {error}")
            else:
                send.acknowledged, send.offset = True, message.offset()
                self._acknowledged[partition] += 1

        producer.produce(partition.topic, value, send.key, partition.number, on_delivery=answered)
        self._history.sends.append(send)
        self._sent[partition] += 1


class IdempotentWriter(Writer):
    """Keeps several requests in flight and never gives up, so no send may fail."""

    PAUSE = 0.03
    MOST_UNANSWERED = 30

    def __init__(
        self, name: str, history: History, partitions: Sequence[Partition], config: Config
    ) -> None:
        super().__init__(name, history, partitions)
        settings = {"enable.idempotence": True, "message.timeout.ms": 0, "linger.ms": 0}
        self._producer = Producer({**settings, "batch.num.messages": 4, **config})

    def step(self) -> None:
        partition = self._random.choice(self._partitions)
        if self._sent[partition] - self._acknowledged[partition] < self.MOST_UNANSWERED:
            for _ in range(self._random.randint(1, 3)):
                self._send(self._producer, partition)
        self._producer.poll(0)
        assert not self._failures, self._failures

    def await_progress(self, steps: int = 1) -> None:
        """Waits until every partition has acknowledged records that were sent after this call."""
        goal = {partition: self._sent[partition] + steps for partition in self._partitions}
        self._await(lambda: all(self._acknowledged[one] >= goal[one] for one in goal))

    def write_to_each(self) -> None:
        for partition in self._partitions:
            self._send(self._producer, partition)

    def finish(self) -> None:
        unanswered = self._producer.flush(PATIENCE)
        assert not unanswered and not self._failures, f"{unanswered} unanswered; {self._failures}"

    def close(self) -> None:
        self._producer.purge()
        del self._producer


def patiently(call: Callable[[float], T]) -> T:
    """Repeats a call of the transaction API for as long as the client says that it may be."""

    def attempt() -> tuple[T] | None:
        try:
            return (call(PATIENCE),)
        except KafkaException as error:
            if error.args[0].retriable():
                return None
            raise

    return wait_for("the transaction coordinator", attempt)[0]


class TransactionalWriter(Writer):
    """Commits, aborts and abandons transactions over several partitions and a group's offset."""

    PAUSE = 0.05
    OFFSET_SECONDS = 5

    def __init__(
        self,
        name: str,
        history: History,
        partitions: Sequence[Partition],
        config: Config,
        *,
        with_offsets: bool,
    ) -> None:
        super().__init__(name, history, partitions)
        self.commits = 0
        self._with_offsets = with_offsets
        self.errors: Counter[str] = Counter()
        self._config = {"transactional.id": name, "linger.ms": 0, **config}
        self._group = Consumer({**config, **NO_GROUP, "group.id": name})
        self._take_over()

    def _take_over(self) -> None:
        """A new producer with the same id settles whatever the one before left open."""
        self._producer = Producer(self._config)
        patiently(self._producer.init_transactions)

    def step(self) -> None:
        transaction = Transaction(f"{self.name}#{self.steps}")
        with_offset = self._with_offsets and self._random.random() < 0.3
        try:
            self._write(transaction, with_offset)
            self._end(transaction)
        except KafkaException as error:
            self._recover(transaction, error.args[0])
        except SystemError as error:
            # How confluent-kafka raises a fatal error that a delivery report follows.
            if not isinstance(error.__cause__, KafkaException):
                raise
            self._recover(transaction, error.__cause__.args[0])
        if with_offset:
            transaction.moved_its_group = self._stable_offset() == self.steps

    def _write(self, transaction: Transaction, with_offset: bool) -> None:
        # Until a commit is asked for, there is no other way that it can end.
        transaction.outcome = Outcome.ABORTED
        self._producer.begin_transaction()
        for partition in self._random.choices(self._partitions, k=self._random.randint(2, 5)):
            self._send(self._producer, partition, transaction)
        if with_offset:
            self._add_offset()
        # An abort would otherwise drop the records before they reach a log.
        self._producer.flush(PATIENCE)

    def _add_offset(self) -> None:
        """librdkafka can hang here, past any timeout, once a broker has left its list of brokers.

        So the call has a thread of its own, and a producer that is stuck in it is left behind.
        """
        offsets = [TopicPartition(*self._partitions[0], self.steps)]
        group = self._group.consumer_group_metadata()
        add = functools.partial(self._producer.send_offsets_to_transaction, offsets, group)
        try:
            in_background(lambda: patiently(add)).result(self.OFFSET_SECONDS)
        except TimeoutError:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the client is stuck")) from None

    def _end(self, transaction: Transaction) -> None:
        choice = self._random.random()
        if choice < 0.7:
            transaction.outcome = Outcome.UNKNOWN
            patiently(self._producer.commit_transaction)
            transaction.outcome = Outcome.COMMITTED
            self.commits += 1
        elif choice < 0.96:
            patiently(self._producer.abort_transaction)
        else:
            self._take_over()

    def _recover(self, transaction: Transaction, error: KafkaError) -> None:
        print(f"{transaction.name} failed: {error}")
        self.errors[error.name()] += 1
        if error.txn_requires_abort():
            with contextlib.suppress(KafkaException):
                patiently(self._producer.abort_transaction)
                transaction.outcome = Outcome.ABORTED
                return
        self._take_over()

    def _stable_offset(self) -> int:
        def ask() -> TopicPartition | None:
            (answer,) = self._group.committed([TopicPartition(*self._partitions[0])], PATIENCE)
            return None if answer.error else answer

        return wait_for("the group's offset", ask, ignoring=(KafkaException,)).offset

    def await_progress(self, steps: int = 1) -> None:
        goal = self.commits + steps
        self._await(lambda: self.commits >= goal)

    def close(self) -> None:
        self._group.close()
        del self._producer
