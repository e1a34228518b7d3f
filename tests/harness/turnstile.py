"""A proxy before one broker, at which a test decides the fate of each request of one API."""

import contextlib
import socket
import threading
from collections import deque
from dataclasses import dataclass
from typing import Self

from tests.harness import wire
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.wait import wait_for


def _read_frame(sender: socket.socket) -> bytes:
    size = sender.recv(4, socket.MSG_WAITALL)
    if len(size) < 4:
        raise ConnectionResetError("the peer hung up")
    return size + sender.recv(int.from_bytes(size), socket.MSG_WAITALL)


class _Line:
    """A client's connection, and the one to the broker that stands for it."""

    def __init__(self, client: socket.socket, broker: socket.socket) -> None:
        self.client = client
        self.is_cut = False
        self._broker = broker
        self._lock = threading.Lock()

    def relay(self, request: bytes, *, with_reply: bool = True) -> None:
        with self._lock:
            self._broker.sendall(request)
            reply = _read_frame(self._broker)
            if with_reply:
                self.client.sendall(reply)


@dataclass(frozen=True)
class Held:
    """A request that its client has sent, and that the broker has not seen."""

    line: _Line
    request: bytes

    def let_through(self) -> None:
        """Returns once the broker has answered."""
        self.line.relay(self.request)

    def lose_the_reply(self) -> None:
        self.line.relay(self.request, with_reply=False)
        self.hang_up()

    def hang_up(self) -> None:
        """The requests behind this one are lost too."""
        self.line.is_cut = True
        self.line.client.shutdown(socket.SHUT_RDWR)


class Turnstile:
    def __init__(self, broker_address: str, api: wire.Api) -> None:
        self._api = api
        self._broker_address = broker_address
        self._listener = socket.create_server((LOOPBACK, free_port()))
        self._held: deque[Held] = deque()
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def take(self, count: int) -> list[Held]:
        return [wait_for("a request", self.poll, interval=0.001) for _ in range(count)]

    def poll(self) -> Held | None:
        while self._held:
            if not (held := self._held.popleft()).line.is_cut:
                return held
        return None

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, wire.Connection(self._broker_address) as broker:
            broker.socket.settimeout(None)
            line = _Line(client, broker.socket)
            while True:
                request = _read_frame(client)
                if int.from_bytes(request[4:6]) == self._api:
                    self._held.append(Held(line, request))
                else:
                    line.relay(request)
