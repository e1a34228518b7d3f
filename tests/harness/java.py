"""Command lines for programs that use Apache Kafka's jars."""

import os
from collections.abc import Sequence
from pathlib import Path

from tests.harness.process import Command

SHORT_LIVED = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def kafka_classpath() -> str:
    return f"{os.environ['KELEK_KAFKA_LIBS']}/*"


def java(
    main_class: str,
    *arguments: str | int | Path,
    options: Sequence[str] = SHORT_LIVED,
    classes: Path | None = None,
) -> Command:
    classpath = kafka_classpath() + (f":{classes}" if classes else "")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *options, quiet, "-cp", classpath, main_class, *arguments]
