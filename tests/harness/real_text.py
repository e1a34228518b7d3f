"""A large file of real text."""

import itertools
from pathlib import Path


def write_real_text(path: Path, size: int) -> None:
    """At least `size` bytes of the machine's C and C++ headers, without their blank lines."""
    with path.open("wb") as output:
        for header in itertools.cycle(sorted(Path("/usr/include").rglob("*.h"))):
            if header.is_file():
                output.writelines(line + b"\n" for line in header.read_bytes().splitlines() if line)
            if output.tell() >= size:
                return
