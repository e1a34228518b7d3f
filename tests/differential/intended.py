"""Where Kelek means to answer otherwise than Apache Kafka. docs/compatibility.md has each row."""

import re

MISSING_APIS = r"\w*Share\w+|StreamsGroup\w+|\w+RaftVoter|UnregisterController"

# Subject -> patterns for the lines that compare.py writes, each after the name of its API.
INTENDED = {
    "Error messages": [r".*error_message is "],
    "Errors with a name": [r".*error_code is INVALID_\w+, and in Kafka UNKNOWN_SERVER_ERROR"],
    "Beside an error": [
        r"Produce, .*\.log_start_offset is -1, and in Kafka 0",
        r"Fetch, .*\.records is {}, and in Kafka None",
        r"Fetch, (add|an error|some exist|absent|.*\(as ).*aborted_transactions is None",
        r"Fetch, not a replica: .*(log_start_offset|current_leader|node_endpoints)",
        r"\w+DelegationToken, .*\.expiry_timestamp_ms is -1, and in Kafka 0",
        r"JoinGroup, .*\(as \w+\): \.protocol_name is '', and in Kafka None",
        r"\w+(Reassignments|ScramCredentials), .*\(as \w+\): \.\w+\[[\w ]*\] is absent",
    ],
    "Bad and forbidden": [
        r".*\(as \w+\): .*error_code is \w+_AUTHORIZATION_FAILED, and in Kafka (?!NONE)",
        r"Metadata, by id and name \(as \w+\): \.topics\[absent\] is {error_code=TOPIC_AUTHORIZ",
        r"OffsetDelete, (connect|absent) \(as topicless\): ",
    ],
    "Asked twice": [
        r"(ListOffsets, twice|\w+, twice \(as ).* again\] is {.*, and in Kafka absent",
        r"DeleteTopics, (id twice|once by each) \(as \w+\): ",
    ],
    "Waiting members": [r"ConsumerGroupHeartbeat, b \w+: \.heartbeat_interval_ms is 500,"],
    "Missing APIs": [
        rf"ApiVersions, served: \.api_keys\[({MISSING_APIS})\] is absent",
        r"ApiVersions, served: \.\w+_features\[(kraft|share|streams)\.version\] is absent",
        r"ListConfigResources, all: .* is (.*)\], and in Kafka \1, \(8, '1'\)\]",
    ],
    "Old versions": [r"ApiVersions, .*\.min_version is 0, and in Kafka [1-4]"],
    "`metadata.version`": [r"ApiVersions, served: \.\w+_features\[metadata\.version\]\."],
    "Voters": [r"DescribeQuorum, .*\.replica_directory_id is <id 1>, and in Kafka <no id>"],
    "Decompressed size": [r".*\[max\.decompressed\.message\.bytes\].*\.value is '134217728'"],
    "`is_default`": [r"DescribeConfigs, .*\.is_default is True, and in Kafka False"],
    "Electing everywhere": [r"ElectLeaders, type \d for all: .* is absent, .*partition_result={}}"],
    "Offset deltas": [r"Produce, gap in offsets: "],
    "A retried batch": [r"Produce, .*\.log_append_time_ms is -1, and in Kafka <past"],
    "Overtaking": [
        r"Produce, overtaking: .*error_code is NOT_ENOUGH_REPLICAS, and in Kafka NONE",
        r"Produce, overtaking: .*base_offset is -1, and in Kafka 0",
    ],
    "A sequence used again": [
        r"Produce, used again: .*error_code is OUT_OF_ORDER_SEQUENCE_NUMBER, and in Kafka NONE",
        r"Produce, used again: .*base_offset is -1, and in Kafka 0",
    ],
    "No whole message": [r"Produce, (cut short|empty): .*error_code is \w+, and in Kafka NONE"],
    "Large batches": [r"Fetch, (0|100) each: .*records\[0\] is {magic=[01] .*in Kafka absent"],
    "Largest timestamp": [r"ListOffsets, largest, level 1( \(as viewer\))?: .* in Kafka -1"],
    "Time in ListOffsets 0": [r"ListOffsets, long ago.*old_style_offsets is \[\d\],"],
    "An epoch from the future": [r"Fetch, last epoch 1: "],
    "Partitions being given up": [
        r"ConsumerGroupHeartbeat, afterwards: .*\]\.assignment\..* is absent"
    ],
}


def subject_of(difference: str) -> str | None:
    for subject, patterns in INTENDED.items():
        if any(re.match(pattern, difference) for pattern in patterns):
            return subject
    return None
