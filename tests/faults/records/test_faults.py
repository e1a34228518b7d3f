"""No record or transaction comes to harm while nodes crash, stall, part and lose their disks."""

import itertools
import os
import random

import pytest

from tests.faults.records.history import Outcome
from tests.faults.records.nemesis import FAULTS_IN_A_ROUND, TIMEOUTS, Nemesis
from tests.faults.records.workload import PROPERTIES, Workload


@pytest.mark.isolated
@pytest.mark.parametrize(
    "faults", [20, pytest.param(500, marks=[pytest.mark.long, pytest.mark.timeout(3600)])]
)
def test_records_and_transactions_survive_faults(make_cluster, faults):
    seed = int(os.environ.get("KELEK_FAULT_SEED", 1 if faults == 20 else random.randrange(10**9)))
    print(f"the faults come from KELEK_FAULT_SEED={seed}")
    cluster = make_cluster(combined=3, brokers=1, properties=PROPERTIES | TIMEOUTS)
    for node in cluster.nodes:
        node.with_rack(f"rack-{node.id}")
    nemesis = Nemesis(cluster, seed)
    cluster.start()

    with Workload(cluster) as workload:
        for round_of_faults in itertools.islice(nemesis.rounds(), faults // FAULTS_IN_A_ROUND):
            for fault in round_of_faults:
                nemesis.inflict(fault)
            nemesis.await_recovery()
            workload.await_progress()
        workload.finish()

    for node in cluster.nodes:
        assert b"loses the committed offsets" not in (node.directory / "server.log").read_bytes()
    outcomes = workload.outcomes()
    assert outcomes[Outcome.COMMITTED] and outcomes[Outcome.ABORTED]
