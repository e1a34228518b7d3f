"""HTTP requests that go straight to their address, whatever proxy is configured."""

import http.client
from contextlib import closing

from tests.harness.wait import PATIENCE


def fetch(address: str, path: str, body: str | None = None) -> tuple[int, str]:
    """The status and text of a GET, or of a POST if there is a body."""
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request("GET" if body is None else "POST", path, body)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(address: str) -> dict[str, float]:
    """Each sample by its name and labels."""
    status, text = fetch(address, "/metrics")
    assert status == 200
    samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in samples}
