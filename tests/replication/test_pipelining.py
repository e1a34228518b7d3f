"""An idempotent librdkafka producer with several batches in flight, as a partition recovers."""

import random

import pytest
from confluent_kafka import Producer

from tests.harness import wire
from tests.harness.protocol import Error, batch, parse_batches
from tests.harness.turnstile import Turnstile
from tests.harness.wait import wait_for
from tests.replication.partition import Partition

PARTITIONS = 3
PROBE = b"probe"
CLIENT = {
    "enable.idempotence": True,
    "batch.num.messages": 1,
    "linger.ms": 0,
    "retry.backoff.ms": 5,
    "retry.backoff.max.ms": 10,
    "reconnect.backoff.ms": 5,
    "reconnect.backoff.max.ms": 10,
    "topic.metadata.refresh.interval.ms": 100,
    "log_level": 2,
}


class Scene:
    """A leader behind a turnstile. Its only follower is down."""

    def __init__(self, cluster, turnstile):
        self.turnstile = turnstile
        self.leader, follower = replicas = cluster.brokers[1:3]
        self.leader.overrides["advertised.listeners"] = f"PLAINTEXT://{turnstile.address}"
        self.orders = Partition.create(cluster.start(), "orders", *[replicas] * PARTITIONS)
        self.orders.await_leader()
        self.orders.take_down(follower, cleanly=True)
        self.producers = 0
        self.start_a_producer()

    def start_a_producer(self, **settings):
        bootstrap = self.orders.cluster.bootstrap
        self.producer = Producer({"bootstrap.servers": bootstrap, **CLIENT, **settings})
        self.producers += 1
        self.sent = [[] for _ in range(PARTITIONS)]
        self.errors = []

    def send(self, count, index=0):
        for _ in range(count):
            value = b"%d/%d" % (self.producers, len(self.sent[index]))
            self.producer.produce(
                "orders", value, partition=index, on_delivery=lambda e, _: self.errors.append(e)
            )
            self.sent[index].append(value)

    def refuse_writes(self, refuses):
        self.orders.configure({"min.insync.replicas": 2 if refuses else 1})
        expected = Error.NOT_ENOUGH_REPLICAS if refuses else Error.NONE
        wait_for(
            "the leader to learn of it",
            lambda: self.orders.produce(self.leader, batch([PROBE])).error_code == expected,
            interval=0.001,
        )

    def recover_before_the_last(self, *requests):
        self.refuse_writes(True)
        for held in requests[:-1]:
            held.let_through()
        self.refuse_writes(False)
        requests[-1].let_through()

    def stored(self, index):
        batches = parse_batches(self.leader.stored("orders", index))
        values = [record.value for each in batches for record in each.records]
        return [value for value in values if value.startswith(b"%d/" % self.producers)]

    def check_each_is_stored_once(self):
        def is_done():
            if held := self.turnstile.poll():
                held.let_through()
            return self.producer.flush(0) == 0

        wait_for("every record to be answered", is_done, interval=0.001)
        assert not any(self.errors)
        assert [self.stored(index) for index in range(PARTITIONS)] == self.sent


@pytest.fixture
def scene(make_quiet_cluster):
    cluster = make_quiet_cluster()
    with Turnstile(cluster.brokers[1].kafka_address, wire.Api.PRODUCE) as turnstile:
        yield Scene(cluster, turnstile)


def test_its_first_batch_is_not_overtaken(scene):
    scene.send(2)

    scene.recover_before_the_last(*scene.turnstile.take(2))

    scene.check_each_is_stored_once()


def test_a_batch_whose_reply_was_lost_is_not_stored_twice(scene):
    scene.send(1)
    scene.turnstile.take(1)[0].lose_the_reply()
    (retry,) = scene.turnstile.take(1)
    scene.send(2)

    scene.recover_before_the_last(retry, *scene.turnstile.take(2))

    scene.check_each_is_stored_once()


@pytest.mark.parametrize("stories", [12, pytest.param(500, marks=pytest.mark.long)])
def test_each_record_is_stored_once_whatever_becomes_of_its_requests(scene, stories):
    for seed in range(stories):
        print(f"story {seed}")
        chance, refuses = random.Random(seed), False
        scene.start_a_producer(**{"batch.num.messages": 4})
        for _ in range(30):
            scene.send(chance.randint(1, 3), chance.randrange(PARTITIONS))
            (held,) = scene.turnstile.take(1)
            if chance.random() < 0.25:
                scene.refuse_writes(refuses := not refuses)
            chance.choices([held.let_through, held.lose_the_reply, held.hang_up], [10, 1, 1])[0]()
        scene.refuse_writes(False)
        scene.check_each_is_stored_once()
