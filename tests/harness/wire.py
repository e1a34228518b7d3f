"""Just enough of the Kafka protocol to probe a broker and to send what no client would."""

import socket
import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

from tests.harness.wait import PATIENCE

LATEST, EARLIEST = -1, -2


class Api(IntEnum):
    PRODUCE = 0
    FETCH = 1
    LIST_OFFSETS = 2
    METADATA = 3
    API_VERSIONS = 18
    CREATE_TOPICS = 19
    DELETE_TOPICS = 20
    WRITE_TXN_MARKERS = 27
    INCREMENTAL_ALTER_CONFIGS = 44


class Error(IntEnum):
    NONE = 0
    CORRUPT_MESSAGE = 2
    UNKNOWN_TOPIC_OR_PARTITION = 3
    MESSAGE_TOO_LARGE = 10
    INVALID_REQUIRED_ACKS = 21
    INVALID_TIMESTAMP = 32
    UNSUPPORTED_VERSION = 35
    TOPIC_ALREADY_EXISTS = 36
    KAFKA_STORAGE_ERROR = 56
    INVALID_RECORD = 87


def pack(layout: str, *values: int) -> bytes:
    return struct.pack(f">{layout}", *values)


def string(text: str) -> bytes:
    return pack("h", len(text.encode())) + text.encode()


def array(*items: bytes) -> bytes:
    return pack("i", len(items)) + b"".join(items)


def sized(content: bytes) -> bytes:
    return pack("i", len(content)) + content


def request(api: int, version: int, body: bytes, correlation_id: int = 1) -> bytes:
    return sized(pack("hhi", api, version, correlation_id) + string("kelek-tests") + body)


def produce_request(topic: str, content: bytes, acks: int = -1) -> bytes:
    topics = array(string(topic) + array(pack("i", 0) + sized(content)))
    return request(Api.PRODUCE, 7, pack("hhi", -1, acks, 30_000) + topics)


class Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._at = 0

    def take(self, size: int) -> bytes:
        self._at += size
        return self._content[self._at - size : self._at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f">{layout}", self.take(struct.calcsize(f">{layout}")))

    def number(self, layout: str) -> int:
        return int(self.unpack(layout)[0])

    def string(self) -> str:
        return self.take(max(0, self.number("h"))).decode()

    def first_partition(self) -> Self:
        """Steps to just after the index of the first topic's first partition."""
        self.number("i")
        self.string()
        self.unpack("ii")
        return self


@dataclass(frozen=True)
class Produced:
    error: int
    offset: int


class Connection:
    def __init__(self, address: str, timeout: float = PATIENCE) -> None:
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def _read(self, size: int) -> bytes:
        content = b""
        while len(content) < size:
            if not (part := self.socket.recv(size - len(content))):
                raise ConnectionResetError("the broker closed the connection")
            content += part
        return content

    def receive(self) -> Reader:
        """The next reply, from its correlation id on."""
        return Reader(self._read(Reader(self._read(4)).number("i")))

    def exchange(self, frame: bytes) -> Reader:
        self.socket.sendall(frame)
        reply = self.receive()
        assert reply.take(4) == frame[8:12], "the reply has another correlation id"
        return reply

    def live_brokers(self) -> set[int]:
        reply = self.exchange(request(Api.METADATA, 1, array()))
        brokers = set()
        for _ in range(reply.number("i")):
            node_id, _host, _port, _rack = (
                reply.number("i"),
                reply.string(),
                reply.number("i"),
                reply.string(),
            )
            brokers.add(node_id)
        return brokers

    def create_topic(self, name: str, partitions: int = 1) -> int:
        """Returns the error code."""
        topic = string(name) + pack("ih", partitions, 1) + array() + array()
        body = array(topic) + pack("ib", 30_000, False)
        reply = self.exchange(request(Api.CREATE_TOPICS, 4, body))
        reply.unpack("ii")
        reply.string()
        return reply.number("h")

    def produce(self, topic: str, content: bytes, acks: int = -1) -> Produced:
        reply = self.exchange(produce_request(topic, content, acks))
        return Produced(*reply.first_partition().unpack("hq"))

    def end_offset(self, topic: str, partition: int = 0) -> int | None:
        """None unless this broker leads the partition, and knows what is committed."""
        error, offset = self._offset(topic, partition, LATEST)
        return None if error else offset

    def leads(self, topic: str, partition: int = 0) -> bool:
        return self._offset(topic, partition, EARLIEST)[0] == Error.NONE

    def knows(self, topic: str) -> bool:
        return self._offset(topic, 0, EARLIEST)[0] != Error.UNKNOWN_TOPIC_OR_PARTITION

    def _offset(self, topic: str, partition: int, timestamp: int) -> tuple[int, int]:
        body = pack("i", -1) + array(string(topic) + array(pack("iq", partition, timestamp)))
        reply = self.exchange(request(Api.LIST_OFFSETS, 1, body))
        error, _timestamp, offset = reply.first_partition().unpack("hqq")
        return error, offset

    def delete_topic(self, name: str) -> int:
        body = array(string(name)) + pack("i", 30_000)
        reply = self.exchange(request(Api.DELETE_TOPICS, 1, body))
        reply.unpack("ii")
        reply.string()
        return reply.number("h")
