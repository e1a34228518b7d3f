"""What every scenario is given."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tests.harness.apache import KafkaCluster
from tests.harness.cluster import Cluster, Node, Properties
from tests.harness.process import BAZEL_BIN, run
from tools.benchmarks.report import KELEK, Report

Side = TypeVar("Side")

KAFKA = "Kafka"
TUNED_KAFKA = "Kafka, tuned"
LOAD = BAZEL_BIN / "tools/benchmarks/load/load"
# What kafka-server-start.sh passes by default, but with room for the heap to grow past 1 GiB.
KAFKA_JVM = (
    "-Xmx3G",
    "-Xms1G",
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
    "-Djava.awt.headless=true",
)
NO_LINGER = {"controller.quorum.append.linger.ms": 0}

Sides = Mapping[str, Cluster]


@dataclass
class Bench:
    directory: Path
    quick: bool
    report: Report = field(default_factory=Report)
    # For the message of a failure. Empty between turns.
    turn: str = ""

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def tenfold(self, full: int, quick: int) -> tuple[int, int]:
        """A tenth of the size, and the size: to show how a cost grows."""
        return self.size(full, quick) // 10, self.size(full, quick)

    def turns(
        self, sides: Mapping[str, Side], warm_ups: int = 2, rounds: int = 5
    ) -> Iterator[tuple[int, str, Side, Report]]:
        """Alternates the sides. What a warm-up round adds to its report is thrown away."""
        warm_ups = self.size(warm_ups, 0)
        for number in range(warm_ups + self.size(rounds, 1)):
            order = list(sides)
            for name in reversed(order) if number % 2 else order:
                self.turn = f"{name}, in round {number + 1}"
                yield number, name, sides[name], Report() if number < warm_ups else self.report
                self.turn = ""

    @contextmanager
    def kelek_and_kafka(
        self,
        controllers: int = 0,
        brokers: int = 0,
        properties: Properties | None = None,
        combined: int = 0,
        prepare: Callable[[Node], None] = lambda _: None,
        tuning: Properties | None = None,
    ) -> Iterator[Sides]:
        """With `tuning`, a third side is a Kafka that has those properties too."""
        # A round's deleted records must not stay in the page cache through the next.
        common = {"kelek.undelete.ms": 0, **(properties or {})}
        shape = controllers, brokers

        def kafka(name: str, given: Properties) -> Cluster:
            root = self.directory / name
            return KafkaCluster(root, *shape, given, combined=combined, jvm_options=KAFKA_JVM)

        sides = {KAFKA: kafka("kafka", common)}
        if tuning:
            sides[TUNED_KAFKA] = kafka("tuned-kafka", {**common, **tuning})
        sides[KELEK] = Cluster(self.directory / "kelek", *shape, common, combined=combined)
        with ExitStack() as stack:
            for cluster in sides.values():
                stack.enter_context(cluster)
                for node in cluster.nodes:
                    prepare(node)
                cluster.start()
            yield sides


def load(job: str, address: str, **flags: object) -> dict[str, float]:
    """Runs the load generator, and returns its figures."""
    options = [f"--{name}={value}" for name, value in flags.items()]
    return dict(json.loads(run([LOAD, job, f"--address={address}", *options]).stdout))
