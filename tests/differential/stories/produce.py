"""Produce, in each message format."""

from typing import Any

from tests.differential.session import LONG_MS, PAST, Session, Topic, story
from tests.differential.steps import Producer, observe_log, produce, records
from tests.harness.protocol import Record, batch, message_set
from tests.harness.protocol_records import CODECS, CONTROL, LOG_APPEND_TIME

ODD_RECORDS = [
    Record(None, b"key", PAST + 2, [("null", None), ("empty", b""), ("empty", b"again")]),
    Record(b"", b"", PAST),
    Record(b"value" * 20, None, PAST + 1),
]


def content(s: Session, given: list[Record], codec: str = "none") -> bytes:
    """In the newest format that the version allows."""
    if s.version >= 3:
        return batch(given, codec=codec)
    return message_set(given, magic=s.version // 2, codec=codec)


@story("Produce")
def produce_with_each_codec(s: Session) -> None:
    topic = s.topic()
    for codec in CODECS if s.version >= 3 else CODECS[:-1]:
        s.check(codec, **produce(topic, content(s, ODD_RECORDS, codec)))
    s.client.send(s.api, s.version, **produce(topic, content(s, records(b"unanswered")), acks=0))
    s.check("acks=1", **produce(topic, content(s, records(b"one")), acks=1))
    s.check("acks=all", **produce(topic, content(s, records(b"all"))))
    observe_log(s, "the log", topic)


@story("Produce")
def produce_to_wrong_places(s: Session) -> None:
    topic, one = s.topic(partitions=2), content(s, records(b"one"))
    data = [{"index": index, "records": one} for index in (1, 2, -1, 0)]
    entries = [topic.entry(partition_data=data), s.absent_topic().entry(partition_data=data[:1])]
    s.check("some exist", **produce(topic, one, topic_data=entries))
    s.check("no topics", **produce(topic, one, topic_data=[]))
    s.check("acks=2", **produce(topic, one, acks=2))
    s.check("illegal name", **produce(Topic("no spaces", s.absent_topic().id), one))
    internal = Topic("__consumer_offsets", s.client.describe_topic("__consumer_offsets").topic_id)
    s.check("internal topic", **produce(internal, one))
    s.client.send(s.api, s.version, **produce(s.absent_topic(), one, acks=0))
    s.check("after a failure with acks=0", **produce(topic, one, topic_data=[]))


@story("Produce")
def produce_damaged_bytes(s: Session) -> None:
    topic, good = s.topic(), content(s, records(b"one", b"two"))
    s.check("wrong checksum", **produce(topic, good[:-2] + b"??"))
    s.check("cut short", **produce(topic, content(s, records(b"one"))[:-1]))
    s.check("empty", **produce(topic, b""))
    s.check("unknown format", **produce(topic, good[:16] + b"\x07" + good[17:]))
    observe_log(s, "the log", topic)


@story("Produce", since=3)
def produce_batches_that_lie(s: Session) -> None:
    topic, two = s.topic(), records(b"one", b"two")
    idempotent = {"producer_id": 2**40, "producer_epoch": 0, "base_sequence": 0}
    lies: dict[str, dict[str, Any]] = {
        "base offset": {"base_offset": 5},
        "count too high": {"count": 3, "last_offset_delta": 2},
        "count too low": {"count": 1, "last_offset_delta": 0},
        "last offset delta": {"last_offset_delta": 7},
        "control flag": {"attributes": CONTROL},
        "not gzip": {"attributes": CODECS.index("gzip")},
        "no sequence": {**idempotent, "base_sequence": -1},
        "transactional with no id": {"transactional": True, **idempotent},
    }
    for label, lie in lies.items():
        s.check(label, **produce(topic, batch(two, **lie)))
    s.check("no records", **produce(topic, batch([])))
    s.check("two batches", **produce(topic, batch(two) * 2))
    s.check("format 1", **produce(topic, message_set(two, magic=1)))
    s.check("no max timestamp", **produce(topic, batch(two, max_timestamp=-1)))
    s.check("no timestamp", **produce(topic, batch([Record(b"timeless", timestamp=-1)])))
    observe_log(s, "the log", topic)
    s.check("append time flag", **produce(topic, batch(two, attributes=LOG_APPEND_TIME)))
    gapped = [Record(b"one", timestamp=PAST, offset=0), Record(b"two", timestamp=PAST, offset=5)]
    s.check("gap in offsets", **produce(topic, batch(gapped, last_offset_delta=1)))


@story("Produce")
def produce_against_topic_configs(s: Session) -> None:
    strict = s.topic(
        "strict",
        cleanup_policy="compact",
        max_message_bytes=500,
        message_timestamp_before_max_ms=86_400_000,
        message_timestamp_after_max_ms=86_400_000,
        min_insync_replicas=2,
    )
    keyed = Record(b"value", b"key", PAST)
    refused = {
        "no key": Record(b"value", None, PAST),
        "too large": Record(bytes(600), b"key", PAST),
        "too old": Record(b"value", b"key", 1000),
        "too new": Record(b"value", b"key", 2**50),
    }
    s.check("min ISR above the replica count", **produce(strict, content(s, [keyed])))
    for label, record in refused.items():
        s.check(label, **produce(strict, content(s, [keyed, record])))
    s.check("small once compressed", **produce(strict, content(s, [refused["too large"]], "gzip")))

    stamped = s.topic("stamped", message_timestamp_type="LogAppendTime", compression_type="lz4")
    for codec in ("none", "gzip", "lz4"):
        s.check(f"stamped {codec}", **produce(stamped, content(s, ODD_RECORDS, codec)))
    observe_log(s, "the stamped log", stamped)


@story("Produce", since=3)
def produce_idempotently(s: Session) -> None:
    topic, producer = s.topic(), Producer.start(s, None)
    s.check("first", **producer.produce(topic, 0, 2))
    s.check("retry", **producer.produce(topic, 0, 2))
    s.check("gap", **producer.produce(topic, 3))
    s.check("overlap", **producer.produce(topic, 1, 2))
    for sequence in range(2, 7):
        s.check(f"sequence {sequence}", **producer.produce(topic, sequence))
    s.check("retry of the fifth last", **producer.produce(topic, 2))
    s.check("retry of the sixth last", **producer.produce(topic, 0, 2))
    s.check("new epoch, not from 0", **producer.produce(topic, 7, producer_epoch=1))
    s.check("new epoch", **producer.produce(topic, 0, producer_epoch=1))
    s.check("old epoch", **producer.produce(topic, 7))
    s.check("new producer, not from 0", **Producer.start(s, None).produce(topic, 9))
    observe_log(s, "the log", topic)


@story("Produce", since=3)
def produce_behind_a_refused_batch(s: Session) -> None:
    topic, producer = s.topic(), Producer.start(s, None)
    first, second = (produce(topic, producer.batch(sequence), index=1) for sequence in (0, 1))
    s.record("before its partition exists", s.ask_once(**first))
    grown = {"name": topic.name, "count": 2, "assignments": None}
    s.prepare("CreatePartitions", 3, topics=[grown], timeout_ms=LONG_MS)
    s.settle()
    s.record("overtaking", s.ask_once(**second))


@story("Produce", since=3)
def produce_a_sequence_of_an_aborted_transaction(s: Session) -> None:
    topic, producer = s.topic(), Producer.start(s)
    producer.write(topic)
    producer.end(commit=False)
    producer.add(topic)
    s.check("used again", **producer.produce(topic, 0))
    producer.end(commit=False)


@story("Produce", since=3)
def produce_in_a_transaction(s: Session) -> None:
    topic, producer = s.topic(), Producer.start(s)
    s.check("before the partition is added", **producer.produce(topic, 0))
    producer.add(topic)
    s.check("after it is added", **producer.produce(topic, 0))
    s.check("outside the open one", **produce(topic, producer.batch(1, transactional=False)))
    s.check("with no transactional id", **produce(topic, producer.batch(1)))
    producer.end(commit=True)
    s.check("after its end", **producer.produce(topic, 1))
    producer.observe("the transaction")
    Producer.start(s).await_markers()
    s.check("fenced", **producer.produce(topic, 2))
    stranger = Producer(s, s.name("stranger"), 2**40, 0)
    s.check("unknown transactional id", **stranger.produce(topic, 0))
    observe_log(s, "the log", topic)
