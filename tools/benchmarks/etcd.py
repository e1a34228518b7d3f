"""Three etcd members with their default settings."""

import base64
import json
from pathlib import Path
from typing import Any, Self

from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process
from tests.harness.wait import wait_for
from tests.harness.web import fetch


def post(address: str, path: str, request: object) -> Any:
    return json.loads(fetch(address, path, json.dumps(request))[1])


class EtcdCluster:
    def __init__(self, root: Path) -> None:
        root.mkdir()
        self._addresses = [f"{LOOPBACK}:{free_port()}" for _ in range(3)]
        peers = {f"member-{i}": f"http://{LOOPBACK}:{free_port()}" for i in range(3)}
        self._members = [
            Process(
                [
                    "etcd",
                    f"--name={name}",
                    f"--listen-client-urls=http://{address}",
                    f"--advertise-client-urls=http://{address}",
                    f"--listen-peer-urls={peers[name]}",
                    f"--initial-advertise-peer-urls={peers[name]}",
                    "--initial-cluster=" + ",".join(map("=".join, peers.items())),
                ],
                root / f"{name}.log",
                cwd=root,
            )
            for name, address in zip(peers, self._addresses, strict=True)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for member in self._members:
            member.kill()

    def leader_address(self) -> str:
        def find() -> str | None:
            for address in self._addresses:
                status = post(address, "/v3/maintenance/status", {})
                if status.get("leader") == status["header"]["member_id"]:
                    return address
            return None

        return wait_for("etcd to elect a leader", find, ignoring=(OSError, KeyError))

    def count_keys(self) -> int:
        everything = base64.b64encode(b"\0").decode()
        request = {"key": everything, "range_end": everything, "count_only": True}
        return int(post(self.leader_address(), "/v3/kv/range", request)["count"])
