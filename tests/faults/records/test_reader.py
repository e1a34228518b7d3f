"""The reader of the fault tests notices a log that has shrunk."""

import pytest

from tests.faults.records.clients import PROMPT
from tests.faults.records.history import Partition, Reading
from tests.faults.records.reader import Reader
from tests.harness.wait import wait_for
from tests.replication import partition

ORDERS = Partition("orders", 0)


def reader_of_two_records(cluster):
    reading = Reading("a reader", committed_only=False)
    reader = Reader(reading, [ORDERS], {"bootstrap.servers": cluster.bootstrap, **PROMPT})
    wait_for("both records", lambda: reader.step() or len(reading.records) == 2)
    return reader, reading


@pytest.mark.parametrize(
    ("in_a_later_epoch", "complaint"), [(False, "truncation detected"), (True, "lost.* is gone")]
)
def test_an_unclean_election_fails_a_reader(make_cluster, in_a_later_epoch, complaint):
    cluster = make_cluster(0, 2).start()
    ahead, behind = cluster.brokers[1:]
    orders = partition.Partition.create(cluster, "orders", [ahead, behind])
    orders.write(b"kept")
    orders.take_down(behind, cleanly=True)
    if in_a_later_epoch:
        orders.take_down(ahead, cleanly=True)
        orders.bring_up(ahead)
    orders.write(b"lost")
    reader, _ = reader_of_two_records(cluster)

    orders.take_down(ahead, cleanly=True)
    orders.bring_up(behind)
    orders.elect(unclean=True)
    orders.write(b"lost")  # As a producer would again: only the epoch tells them apart.

    with pytest.raises(AssertionError, match=complaint):
        wait_for("the reader to fail", reader.step)
    reader.close()


def test_a_record_that_is_read_again_counts_once(make_cluster):
    cluster = make_cluster().start()
    orders = partition.Partition.create(cluster, "orders", cluster.brokers)
    orders.write(b"one", b"two")
    reader, reading = reader_of_two_records(cluster)

    reader.replace_consumer()
    orders.write(b"three")

    wait_for("a third record", lambda: reader.step() or len(reading.records) > 2)
    assert [record.value for record in reading.records] == [b"one", b"two", b"three"]
    reader.close()
