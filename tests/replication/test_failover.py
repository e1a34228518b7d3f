"""Leadership moves, and clients are told where to."""

import pytest

from tests.harness.protocol import Client, Error, batch
from tests.harness.topic import Topic
from tests.harness.wait import wait_for
from tests.replication.partition import (
    FETCH,
    FOREVER_MS,
    PRODUCE,
    Partition,
    fetched,
    idempotent,
    produced,
)


def test_a_retry_after_a_failover_is_no_duplicate(replicated):
    orders, a, b, c = replicated()
    orders.write(b"first")
    retried = idempotent(b"second", b"third")
    assert orders.write_batch(retried) == 1

    orders.take_down(a, cleanly=False)
    assert orders.write_batch(retried) == 1

    orders.bring_up(a)
    orders.await_isr([a, b, c])
    assert orders.elect() == Error.NONE
    assert orders.write_batch(retried) == 1
    orders.check_copies([a, b, c], [b"first", b"second", b"third"])


def test_a_deposed_leader_answers_waiting_requests_and_names_its_successor(replicated):
    orders, a, b, c = replicated()
    orders.write(b"committed")
    old_epoch = orders.partition().leader_epoch
    c.pause()

    with Client(a.kafka_address) as producer, Client(a.kafka_address) as consumer:
        request = orders.fetch_request(1, current_leader_epoch=old_epoch)
        consumer.send(*FETCH, max_wait_ms=FOREVER_MS, min_bytes=1, **request)
        producer.send(*PRODUCE, **orders.produce_request(idempotent(b"waiting")))
        orders.await_stored(a, b"waiting")

        assert (orders.reassign([b, a, c]), orders.elect()) == (Error.NONE, Error.NONE)

        successor = {"leader_id": b.id, "leader_epoch": orders.partition().leader_epoch}
        reply = producer.receive()
        assert produced(reply).error_code == Error.NOT_LEADER_OR_FOLLOWER
        assert produced(reply).current_leader == successor
        assert [f"{each.host}:{each.port}" for each in reply.node_endpoints] == [b.kafka_address]
        answer = fetched(consumer.receive())
        assert (answer.error_code, answer.current_leader) == (Error.FENCED_LEADER_EPOCH, successor)

    orders.await_served_by(b)
    from_the_future = orders.fetch(b, current_leader_epoch=successor["leader_epoch"] + 1)
    assert from_the_future.error_code == Error.UNKNOWN_LEADER_EPOCH


def test_a_batch_does_not_overtake_one_that_was_truncated(replicated):
    orders, a, b, c = replicated({"replica.fetch.max.bytes": 1})
    first, second = (
        orders.produce_request(batch([value], producer_id=1, producer_epoch=0, base_sequence=i))
        for i, value in enumerate([b"first", b"second"])
    )
    orders.write(b"committed")
    b.pause()
    c.pause()
    orders.write(b"for the fetches that are under way", acks=1)

    with Client(a.kafka_address) as producer:
        producer.send(*PRODUCE, **first)
        orders.await_stored(a, b"first")
        assert (orders.reassign([b, a, c]), orders.elect()) == (Error.NONE, Error.NONE)
        assert produced(producer.receive()).error_code == Error.NOT_LEADER_OR_FOLLOWER
        b.resume()
        c.resume()
        orders.write(b"in its place")
        assert (orders.reassign([a, b, c]), orders.elect()) == (Error.NONE, Error.NONE)
        orders.await_served_by(a)

        replies = [producer.ask(*PRODUCE, **each) for each in (second, first, second)]

    codes = [produced(reply).error_code for reply in replies]
    assert codes == [Error.NOT_ENOUGH_REPLICAS, Error.NONE, Error.NONE]
    assert orders.stored(a)[-3:] == [b"in its place", b"first", b"second"]


@pytest.mark.parametrize("replicas", [1, 3])
def test_a_batch_does_not_wait_for_one_that_was_acknowledged(make_quiet_cluster, replicas):
    cluster = make_quiet_cluster().start()
    nodes = cluster.brokers[:replicas]

    with Client(nodes[0].kafka_address) as producer:
        for sequence in range(2):
            orders = Partition.create(cluster, "orders", nodes)
            orders.await_served_by(nodes[0])
            content = batch([b"value"], producer_id=1, producer_epoch=0, base_sequence=sequence)
            answer = produced(producer.ask(*PRODUCE, **orders.produce_request(content)))
            assert (answer.error_code, answer.base_offset) == (Error.NONE, 0)
            orders.delete()


def test_a_leader_that_stalled_past_its_lease_acknowledges_nothing(replicated):
    orders, a, b, c = replicated({"broker.session.timeout.ms": 2000})
    orders.write(b"before")
    orders.await_in_sync()
    leader = orders.await_leader()
    others = {a, b, c} - {leader}

    with Client(leader.kafka_address) as client:
        client.ask("ApiVersions", 0)
        leader.pause()
        orders.await_leader(among=others)
        orders.write(b"after")
        client.send(*PRODUCE, **orders.produce_request(idempotent(b"too late"), acks=1))
        leader.resume()
        assert produced(client.receive()).error_code == Error.NOT_LEADER_OR_FOLLOWER

    orders.check_copies([a, b, c], [b"before", b"after"])


def test_the_death_of_the_active_controller_moves_its_partitions_without_a_timeout(make_cluster):
    timers = {"broker.session.timeout.ms": FOREVER_MS, "replica.lag.time.max.ms": FOREVER_MS}
    cluster = make_cluster(combined=3, properties=timers).start()
    victim = cluster.leader()
    survivors = [node for node in cluster.nodes if node is not victim]
    configs = {"min.insync.replicas": 2}
    orders = Partition.create(cluster, "orders", [victim, *survivors], configs=configs)
    orders.write(b"before")

    victim.kill()

    orders.await_leader(among=survivors)
    assert orders.write(b"after") == 1
    victim.start()
    orders.check_copies(cluster.nodes, [b"before", b"after"])


def test_a_stopping_broker_asks_to_be_replaced_and_later_gets_its_lead_back(make_quiet_cluster):
    balancing = {
        "auto.leader.rebalance.enable": "true",
        "leader.imbalance.check.interval.seconds": 1,
    }
    cluster = make_quiet_cluster(balancing).start()
    topic = Topic.create(cluster, "orders", partitions=8)
    leaders = [partition.leader for partition in topic.partitions()]
    node = cluster.brokers[-1]
    assert node.id in leaders

    node.stop()

    for index in range(len(leaders)):
        topic.await_leader(index, among=cluster.brokers[:-1])
    assert f"fencing broker {node.id}: it is shutting down" in cluster[1].process.output()
    node.start()
    wait_for("the old leaders", lambda: [one.leader for one in topic.partitions()] == leaders)
