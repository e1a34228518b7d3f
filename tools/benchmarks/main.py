"""Measures Kelek beside its peers. docs/performance.md gives the method."""

import argparse
import os
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.harness.ports import release_ports
from tools.benchmarks import (
    broker_scenarios,
    cluster_scenarios,
    failover_scenarios,
    quorum_scenarios,
    record_scenarios,
    scale_scenarios,
    soak,
    tiering_scenarios,
)
from tools.benchmarks.bench import Bench, Sides

ON_THEIR_OWN: dict[str, Callable[[Bench], None]] = {
    "tls": record_scenarios.tls,
    "flush": record_scenarios.flush,
    "acls": scale_scenarios.acls,
    "topics": quorum_scenarios.topics,
    "start": broker_scenarios.start,
    "recovery": broker_scenarios.recovery,
    "failover": quorum_scenarios.failover,
    "admin": quorum_scenarios.admin,
    "kafka-admin": quorum_scenarios.kafka_admin,
    "raft": quorum_scenarios.raft,
    "scale": scale_scenarios.scale,
    "crowded": scale_scenarios.crowded,
    "idle": scale_scenarios.idle,
    "wide": scale_scenarios.wide,
    "import": scale_scenarios.import_from_zookeeper,
    "tiering": tiering_scenarios.tiering,
    "tight-loss": failover_scenarios.tight_loss,
    "soak": soak.soak,
}
# Three JVMs are slow to start and to warm up, so these share them. The one that kills comes last.
ON_THREE_NODES: dict[str, Callable[[Bench, Sides], None]] = {
    "replicated": record_scenarios.replicated,
    "offsets": cluster_scenarios.offsets,
    "transactions": cluster_scenarios.transactions,
    "group": cluster_scenarios.group,
    "leader-loss": failover_scenarios.leader_loss,
}
# The last leaves many partitions behind.
ON_ONE_NODE: dict[str, Callable[[Bench, Sides], None]] = {
    "throughput": record_scenarios.throughput,
    "requests": record_scenarios.requests,
    "produce": record_scenarios.produce,
    "latency": record_scenarios.latency,
    "spread": record_scenarios.spread,
}
SHARING = {record_scenarios.one_node: ON_ONE_NODE, cluster_scenarios.three_nodes: ON_THREE_NODES}
SCENARIOS = {**ON_ONE_NODE, **ON_THREE_NODES, **ON_THEIR_OWN}
BY_DEFAULT = [name for name in SCENARIOS if name != "soak"]


@contextmanager
def workspace(parent: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as directory:
        yield Path(directory)
    release_ports()


@contextmanager
def surviving(names: list[str], directory: Path, failed: list[str]) -> Iterator[None]:
    """On an error, shows it with the servers' logs, and adds the names to those that failed."""
    try:
        yield
    except Exception:
        for log in sorted(directory.rglob("server.log")):
            print(log, *log.read_text(errors="replace").splitlines()[-15:], sep="\n  ")
        print(traceback.format_exc(), flush=True)
        failed += names


@contextmanager
def reporting(name: str, directory: Path, quick: bool) -> Iterator[Bench]:
    print(f"\n{name}: {SCENARIOS[name].__doc__}\n", flush=True)
    bench, began, outcome = Bench(directory, quick), time.monotonic(), "FAILED after"
    try:
        yield bench
        outcome = "took"
    finally:
        print(bench.report.table())
        whose = f", on {bench.turn}" if bench.turn else ""
        print(f"\n{name} {outcome} {time.monotonic() - began:.0f} s{whose}.", flush=True)


def run(names: list[str], parent: str, quick: bool) -> list[str]:
    """Returns those that failed."""
    failed: list[str] = []
    for clusters, scenarios in SHARING.items():
        waiting = [name for name in scenarios if name in names]
        # A failure may leave the shared clusters broken, so the rest get new ones.
        while waiting:
            current = waiting[:1]
            with (
                workspace(parent) as directory,
                surviving(current, directory, failed),
                clusters(Bench(directory, quick)) as sides,
            ):
                for name in list(waiting):
                    current[:] = [name]
                    with reporting(name, directory, quick) as bench:
                        scenarios[name](bench, sides)
                    waiting.remove(name)
            waiting = [name for name in waiting if name not in failed]
    for name in filter(ON_THEIR_OWN.__contains__, names):
        with (
            workspace(parent) as directory,
            surviving([name], directory, failed),
            reporting(name, directory, quick) as bench,
        ):
            ON_THEIR_OWN[name](bench)
    return failed


def main() -> None:
    listing = [f"  {name:12} {scenario.__doc__}" for name, scenario in SCENARIOS.items()]
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog="\n".join(["scenarios:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="by default, all but soak")
    parser.add_argument("--quick", action="store_true", help="tiny sizes: only shows that it runs")
    parser.add_argument("--dir", default=os.environ["KELEK_CACHE"], help="on the disk to measure")
    options = parser.parse_args()
    for name in set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"no scenario is named {name}; there are {', '.join(SCENARIOS)}")

    print("Medians, with the range of the rounds. An advantage above 1 means that Kelek is ahead.")
    if options.quick:
        print("One cold round of tiny sizes: these figures compare nothing.")
    # A group of 200 consumers needs some thousands of sockets.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if failed := run(options.scenarios or BY_DEFAULT, options.dir, options.quick):
        sys.exit(f"\nFAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
