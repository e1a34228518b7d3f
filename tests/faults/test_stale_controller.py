"""A broker meets a controller that has been replaced, and that still takes itself for active."""

from contextlib import closing

import pytest

from tests.harness import wire
from tests.harness.admin import Admin, CallError
from tests.harness.network import Network
from tests.harness.topic import ids
from tests.harness.wait import wait_for

SHORT_LEASE = {"broker.session.timeout.ms": 1000, "broker.heartbeat.interval.ms": 100}


@pytest.mark.isolated
def test_the_broker_keeps_its_newer_metadata(make_cluster):
    cluster = make_cluster(3, 1, SHORT_LEASE)
    *others, stale, broker = cluster.nodes
    stale.overrides["controller.quorum.fetch.timeout.ms"] = 600_000
    network = Network()
    for node in cluster.nodes:
        network.add_host(node.id)
        node.host, node.launcher = network.address(node.id), network.launcher(node.id)
    cluster.start().await_voters()
    if cluster.leader() is not stale:
        cluster.admin.call("TransferLeadership", node_id=stale.id)
    wait_for(f"{stale} to lead", lambda: cluster.leader() is stale)

    network.cut(stale.id, ids(others))
    with (
        closing(Admin(lambda: [node.controller_address for node in others])) as majority,
        wire.Connection(broker.kafka_address) as connection,
    ):
        wait_for(
            "a topic", lambda: majority.call("CreateTopic", name="orders"), ignoring=(CallError,)
        )
        wait_for("the broker to know it", lambda: connection.knows("orders"))

        network.cut(broker.id, ids(others))

        def has_met():
            return "metadata is newer" in stale.process.output() or not connection.knows("orders")

        wait_for(f"the broker to reach {stale}", has_met)
        assert connection.knows("orders")
