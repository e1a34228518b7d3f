"""What the machine and the clients can do with no broker in the way."""

import mmap
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from tests.harness import wire
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process
from tests.harness.wait import wait_for
from tools.benchmarks.bench import LOAD
from tools.benchmarks.clients import MIB

MOST_TOUCHED_MIB = 1280


def seconds_for_all(jobs: Iterable[Callable[[], object]]) -> float:
    """Runs each on a thread. They spend their time in system calls, which free Python's lock."""
    began = time.perf_counter()
    with ThreadPoolExecutor(max_workers=64) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()
    return time.perf_counter() - began


def prepare_to_write(mib: int) -> None:
    """Syncs what was written before, and touches free memory for the page cache to grow into.

    A virtual machine may hand its free pages back to its host. To get them again then costs several
    times what a write does, and falls on whichever side comes next.
    """
    os.sync()
    mmap.mmap(
        -1, min(2 * mib, MOST_TOUCHED_MIB) * MIB, mmap.MAP_PRIVATE | mmap.MAP_POPULATE
    ).close()


def write_rates(directory: Path, files: int, mib: int) -> tuple[float, float]:
    """In MiB/s: appending to the page cache, and that with a sync at the end."""
    block, each = os.urandom(MIB), mib // files
    prepare_to_write(mib)

    def fill(descriptor: int) -> None:
        assert all(os.write(descriptor, block) == MIB for _ in range(each))

    with ExitStack() as stack:
        opened = [stack.enter_context(TemporaryFile(dir=directory)).fileno() for _ in range(files)]
        writing = seconds_for_all(partial(fill, descriptor) for descriptor in opened)
        syncing = seconds_for_all(partial(os.fdatasync, descriptor) for descriptor in opened)
    return each * files / writing, each * files / (writing + syncing)


def sendfile_rate(files: Sequence[Path]) -> float:
    """In MiB/s, over a loopback connection for each file, to readers that drop what they get."""

    def send(listener: socket.socket, path: Path) -> None:
        with socket.create_connection(listener.getsockname()) as sender, path.open("rb") as file:
            while os.sendfile(sender.fileno(), file.fileno(), None, 2**30):
                pass

    def receive(listener: socket.socket) -> None:
        buffer = bytearray(MIB)
        with listener.accept()[0] as receiver:
            while receiver.recv_into(buffer, MIB, socket.MSG_WAITALL):
                pass

    with socket.create_server((LOOPBACK, 0)) as listener:
        receivers = [partial(receive, listener) for _ in files]
        seconds = seconds_for_all([*receivers, *(partial(send, listener, path) for path in files)])
    return sum(path.stat().st_size for path in files) / MIB / seconds


@contextmanager
def discarding_broker(directory: Path, topic: str, partitions: int) -> Iterator[str]:
    """The address of a broker that acknowledges records and drops them."""
    address = f"{LOOPBACK}:{free_port()}"
    flags = [f"--address={address}", f"--name={topic}", f"--partitions={partitions}"]
    process = Process([LOAD, "discard", *flags], directory / "server.log")

    def answers() -> set[int]:
        with wire.Connection(address) as connection:
            return connection.live_brokers()

    try:
        wait_for("the discarding broker", answers, ignoring=(OSError,))
        yield address
    finally:
        process.kill()
