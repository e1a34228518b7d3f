"""The default timeouts hold on a machine with no CPU to spare."""

import contextlib
import os
import time

import pytest

from tests.harness.process import Process
from tests.harness.traffic import RecordTraffic

SECONDS = 600
SPINNERS_PER_CORE = 4


def registrations(cluster):
    return [(one.id, one.epoch, one.fenced) for one in cluster.admin.call("ListBrokers").brokers]


@pytest.mark.long
@pytest.mark.timeout(SECONDS + 600)
def test_ten_saturated_minutes_cause_no_election_and_no_fencing(make_cluster):
    cluster = make_cluster(controllers=3, brokers=2).start()
    term, brokers = cluster.admin.quorum().term, registrations(cluster)

    with contextlib.ExitStack() as stack:
        records = stack.enter_context(RecordTraffic(cluster))
        # Fencing a broker, however briefly, raises the epoch of the partition that it leads.
        partitions = cluster.admin.call("DescribeTopic", name=records.TOPIC).partitions
        for _ in range(SPINNERS_PER_CORE * len(os.sched_getaffinity(0))):
            spinner = Process(["sh", "-c", "while :; do :; done"], cluster.root / "spinners.log")
            stack.callback(spinner.kill)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            edit = {"name": "retention.ms", "value": str(10**9 + records.steps)}
            cluster.admin.call("AlterConfigs", resource={"topic": records.TOPIC}, edits=[edit])
            assert cluster.admin.quorum().term == term

    assert registrations(cluster) == brokers
    assert cluster.admin.call("DescribeTopic", name=records.TOPIC).partitions == partitions
    records.check_nothing_is_lost()
