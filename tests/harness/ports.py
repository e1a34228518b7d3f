"""Loopback ports that stay free while their server is down."""

import random
import socket

LOOPBACK = "127.0.0.1"
# Below the range that Linux hands to outgoing connections.
FIRST, LAST = 12_000, 32_000

_claims: list[socket.socket] = []


def _claim(port: int) -> bool:
    # Other test runs on this machine see the abstract socket, and it goes when this run does.
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0kelek-test-port-{port}")
        with socket.socket() as probe:
            probe.bind((LOOPBACK, port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    return True


def free_port(count: int = 1) -> int:
    """The first of `count` free ports in a row."""
    for _ in range(1000):
        first = random.SystemRandom().randrange(FIRST, LAST - count)
        if all(_claim(first + offset) for offset in range(count)):
            return first
    raise RuntimeError(f"found no {count} free ports in a row")


def release_ports() -> None:
    while _claims:
        _claims.pop().close()
