"""Clients that race on a few topics, and record each call for the linearizability checker."""

import itertools
import random
import time
import uuid
from typing import Any, NamedTuple

from tests.harness.admin import UNKNOWN_FATE, CallError
from tests.harness.cluster import Cluster
from tests.harness.traffic import Traffic

CONFIG = "retention.ms"
REFUSALS = {"TOPIC_ALREADY_EXISTS", "UNKNOWN_TOPIC_OR_PARTITION"}
ATTEMPT_SECONDS = 1.0
# The checker's work grows steeply with the calls of unknown fate on one topic, so the clients
# move on to new topics as they go.
CALLS_PER_GENERATION = 300


class Call(NamedTuple):
    topic: str
    action: str
    value: int
    outcome: str
    start: int
    end: int


def request(action: str, topic: str, value: int) -> tuple[str, dict[str, Any]]:
    if action == "read":
        return "DescribeTopic", {"name": topic}
    requests: dict[str, tuple[str, dict[str, Any]]] = {
        "create": ("CreateTopic", {"name": topic, "configs": {CONFIG: str(value)}}),
        "delete": ("DeleteTopic", {"name": topic}),
        "set": (
            "AlterConfigs",
            {"resource": {"topic": topic}, "edits": [{"name": CONFIG, "value": str(value)}]},
        ),
    }
    method, fields = requests[action]
    return method, {**fields, "request_id": str(uuid.uuid4())}


class Racer(Traffic):
    """One client. It asks any controller, deposed leaders included, and retries at another."""

    values = itertools.count(1)

    def __init__(self, cluster: Cluster, history: list[Call], seed: int) -> None:
        super().__init__()
        self._controllers = [node.grpc for node in cluster.controllers]
        self._history = history
        self._random = random.Random(seed)

    def step(self) -> None:
        topic = f"t-{len(self._history) // CALLS_PER_GENERATION}-{self._random.randrange(2)}"
        action = self._random.choice(["create", "set", "set", "delete", "read", "read", "read"])
        start = time.monotonic_ns()
        outcome, value = self._call(action, topic, next(self.values))
        self._history.append(Call(topic, action, value, outcome, start, time.monotonic_ns()))

    def _call(self, action: str, topic: str, value: int) -> tuple[str, int]:
        method, fields = request(action, topic, value)
        may_still_happen = False
        while not self._stopping.is_set():
            controller = self._random.choice(self._controllers)
            try:
                reply = controller.call(method, timeout=ATTEMPT_SECONDS, **fields)
                return "ok", int(reply.configs[CONFIG]) if action == "read" else value
            except CallError as error:
                if error.detail.kafka_error in REFUSALS:
                    # An earlier try may be sitting in a paused node, and succeed much later.
                    return "unknown" if may_still_happen else "refused", value
                if error.code not in UNKNOWN_FATE:
                    raise
                may_still_happen = action != "read"
            time.sleep(0.01)
        return "unknown", value
