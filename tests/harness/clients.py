"""Producing and consuming with librdkafka."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from tests.harness.wait import PATIENCE

# The client insists on a group, which it has no use for when partitions are assigned.
NO_GROUP = {"group.id": "unused", "enable.auto.commit": False}


def create_topic(bootstrap: str, name: str, partitions: int = 1) -> None:
    admin = AdminClient({"bootstrap.servers": bootstrap})
    admin.create_topics([NewTopic(name, partitions, 1)])[name].result(PATIENCE)


def produce(
    bootstrap: str, topic: str, values: Iterable[bytes], partition: int = 0, codec: str = "none"
) -> None:
    """Returns once every value is acknowledged."""
    failures: list[KafkaError | None] = []

    def on_failure(error: KafkaError | None, _: Message) -> None:
        failures.append(error)

    producer = Producer(
        {
            "bootstrap.servers": bootstrap,
            "compression.type": codec,
            "delivery.report.only.error": True,
            "on_delivery": on_failure,
        }
    )
    for value in values:
        while True:
            try:
                producer.produce(topic, value, partition=partition)
                break
            except BufferError:
                producer.poll(0.005)
    unsent = producer.flush(PATIENCE)
    assert not unsent and not failures, f"{unsent} unsent, and {failures[:3]}"


def consume(bootstrap: str, topic: str, partition: int = 0) -> Iterator[bytes]:
    """Every value in the partition."""
    config = {
        "bootstrap.servers": bootstrap,
        **NO_GROUP,
        "enable.partition.eof": True,
        "check.crcs": True,
        "fetch.queue.backoff.ms": 10,
    }
    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        deadline = time.monotonic() + 2 * PATIENCE
        while time.monotonic() < deadline:
            for message in consumer.consume(10_000, timeout=0.05):
                if (error := message.error()) is None:
                    yield message.value() or b""
                elif error.code() == KafkaError._PARTITION_EOF:
                    return
                else:
                    raise KafkaException(error)
    raise TimeoutError(f"never reached the end of {topic}-{partition}")
