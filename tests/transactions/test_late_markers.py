"""A marker that its coordinator gave up on arrives during the producer's next transaction."""

import pytest

from tests.harness import wire
from tests.harness.protocol import Client, Error, KeyType
from tests.harness.topic import Topic
from tests.harness.turnstile import Turnstile
from tests.harness.wait import wait_for
from tests.transactions.support import FEW_PARTITIONS, RawProducer, await_values


@pytest.mark.parametrize("meanwhile", ["nothing", "a restart", "a new topic"])
def test_it_does_not_end_that_transaction(make_cluster, meanwhile):
    cluster = make_cluster(0, 1, FEW_PARTITIONS)
    coordinator, leader = cluster.brokers
    with Turnstile(leader.kafka_address, wire.Api.WRITE_TXN_MARKERS) as turnstile:
        leader.overrides["advertised.listeners"] = f"PLAINTEXT://{turnstile.address}"
        cluster.start()
        with Client(coordinator.kafka_address) as client:
            client.coordinator("billing", KeyType.TRANSACTION).close()
        states = Topic(cluster, "__transaction_state")
        for index in range(len(states.partitions())):
            assert states.reassign([coordinator], index) == Error.NONE
        states.await_reassignments()
        orders = Topic.create(cluster, "orders", [leader]).await_known()
        producer = RawProducer(coordinator.kafka_address, "billing", bumping=False)

        def write(value):
            assert producer.add("orders") == producer.write("orders", value) == Error.NONE

        def is_complete():
            if held := turnstile.poll():
                held.let_through()
            return producer.state().startswith("Complete")

        def end(*, commit):
            assert producer.end(commit=commit) == Error.NONE
            wait_for("the markers", is_complete)

        write(b"first")
        assert producer.end(commit=True) == Error.NONE
        (late,) = turnstile.take(1)
        late.hang_up()
        wait_for("the marker to be sent again", is_complete)
        if meanwhile == "a new topic":
            orders.delete()
            Topic.create(cluster, "orders", [leader]).await_known()
        write(b"aborted")
        if meanwhile == "a restart":
            leader.stop()
            leader.start()
            orders.await_leader()

        with wire.Connection(leader.kafka_address) as connection:
            connection.exchange(late.request)

        end(commit=False)
        write(b"last")
        end(commit=True)
        expected = [b"last"] if meanwhile == "a new topic" else [b"first", b"last"]
        assert await_values(coordinator.kafka_address, "orders", len(expected)) == expected
