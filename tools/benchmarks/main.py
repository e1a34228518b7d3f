"""Measures Kelek beside its peers. docs/performance.md gives the method."""

import argparse
import os
import tempfile
from pathlib import Path

from tests.harness.ports import release_ports
from tools.benchmarks import broker_scenarios, quorum_scenarios, scale_scenarios
from tools.benchmarks.bench import Bench

SCENARIOS = {
    "throughput": broker_scenarios.throughput,
    "topics": broker_scenarios.topics,
    "start": broker_scenarios.start,
    "failover": quorum_scenarios.failover,
    "admin": quorum_scenarios.admin,
    "kafka-admin": quorum_scenarios.kafka_admin,
    "raft": quorum_scenarios.raft,
    "scale": scale_scenarios.scale,
    "crowded": scale_scenarios.crowded,
}


def main() -> None:
    listing = [f"  {name:12} {scenario.__doc__}" for name, scenario in SCENARIOS.items()]
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog="\n".join(["scenarios:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="by default, all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes: only shows that it runs")
    parser.add_argument("--dir", default=os.environ["KELEK_CACHE"], help="on the disk to measure")
    options = parser.parse_args()
    for name in set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"no scenario is named {name}; there are {', '.join(SCENARIOS)}")

    print("Medians, with the range of the rounds. An advantage above 1 means that Kelek is ahead.")
    if options.quick:
        print("One cold round of tiny sizes: these figures compare nothing.")
    for name in options.scenarios or SCENARIOS:
        print(f"\n{name}: {SCENARIOS[name].__doc__}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-", dir=options.dir) as directory:
            bench = Bench(Path(directory), options.quick)
            try:
                SCENARIOS[name](bench)
            except Exception:
                for log in sorted(bench.directory.rglob("server.log")):
                    print(log, *log.read_text(errors="replace").splitlines()[-15:], sep="\n  ")
                raise
        release_ports()
        print(bench.report.table(), flush=True)


if __name__ == "__main__":
    main()
