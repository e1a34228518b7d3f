"""Shows that the simulators can fail.

Plants classic bugs, one at a time, in a temporary copy of the tree, and expects a simulator to
catch each. Exits with 1 if a bug survives or no longer applies.

    python3 tests/sim/plant_bugs.py [--check] [NAME...]
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RAFT = "//tests/sim:simulate"
REPLICATION = "//tests/sim/replication:simulate"
MAX_SEEDS = 100_000


@dataclass(frozen=True)
class Bug:
    name: str
    path: str
    right: str  # Occurs exactly once in the file, however it is wrapped.
    wrong: str

    @property
    def simulator(self) -> str:
        return RAFT if self.path.startswith("raft/") else REPLICATION

    def plant(self, source: str) -> str:
        pattern = r"\s*".join(re.escape(word) for word in self.right.split())
        planted, count = re.subn(pattern, lambda _: self.wrong, source)
        if count != 1:
            sys.exit(f"{self.name} no longer applies: {self.path} has {count} of: {self.right}")
        return planted


BUGS = [
    Bug(
        "commit-an-earlier-terms-entry",
        "raft/core/replication.cc",
        "if (stored < leader.first_index) return;",
        "",
    ),
    Bug(
        "count-own-log-before-sync",
        "raft/core/replication.cc",
        "self_, log_.synced(), leader.replicas",
        "self_, log_.last().index, leader.replicas",
    ),
    Bug(
        "acknowledge-before-sync",
        "raft/core/following.cc",
        "std::min(follower.matched, log_.synced())",
        "follower.matched",
    ),
    Bug(
        "commit-beyond-what-matches",
        "raft/core/following.cc",
        "std::min(append.commit, follower->matched)",
        "std::min(append.commit, log_.last().index)",
    ),
    Bug(
        "truncate-on-a-late-append",
        "raft/core/following.cc",
        "run.last() <= log_.base().index || log_.Contains(run.end())",
        "run.last() <= commit_",
    ),
    Bug(
        "vote-before-sync",
        "raft/core/core.cc",
        "if (hard_state_ != synced_hard_state_) effects_.send = std::exchange(effects.send, {});",
        "",
    ),
    Bug(
        "forget-the-vote-at-restart",
        "raft/core/core.cc",
        "if (hard_state_.group.is_nil()) return; // Never",
        "hard_state_.vote.reset(); if (hard_state_.group.is_nil()) return; // Never",
    ),
    Bug(
        "obey-an-earlier-term",
        "raft/core/core.cc",
        "if (message.term == hard_state_.term) return true;",
        "if (message.term == hard_state_.term || message.is_reply()) return true;",
    ),
    Bug(
        "vote-twice",
        "raft/core/election.cc",
        "hard_state_.vote.value_or(message.from) == message.from",
        "true",
    ),
    Bug(
        "vote-for-a-shorter-log",
        "raft/core/election.cc",
        "free && request.last >= log_.last()",
        "free",
    ),
    Bug(
        "count-a-pre-vote-as-a-vote",
        "raft/core/election.cc",
        "if (reply.poll != 0 && reply.poll != candidate->poll) return;"
        " auto& tally = reply.poll == 0 ?",
        "auto& tally = candidate->poll == 0 ?",
    ),
    Bug(
        "resume-a-term-after-restart",
        "raft/core/election.cc",
        "if (tally.empty()) return;",
        "",
    ),
    Bug(
        "count-a-wiped-voter",
        "raft/membership.cc",
        "member->voter && member->id == id",
        "member->voter",
    ),
    Bug(
        "read-without-a-majority",
        "raft/core/reads.cc",
        "if (echoed < leader.round.id) return;",
        "(void)echoed;",
    ),
    Bug(
        "read-on-an-earlier-rounds-replies",
        "raft/core/reads.cc",
        "if (echoed < leader.round.id) return;",
        "if (echoed == ReadId{}) return;",
    ),
    Bug(
        "swap-a-voter-in-one-step",
        "raft/core/membership_change.cc",
        "wanted.voter = listed; ProposeMembership",
        "ProposeMembership",
    ),
    Bug(
        "change-voters-before-the-last-change-commits",
        "raft/core/membership_change.cc",
        "if (log_.membership_index() > commit_) return; if (change.request",
        "if (change.request",
    ),
    Bug(
        "keep-a-truncated-membership",
        "raft/core/log.cc",
        "while (memberships_.back().index >= first) memberships_.pop_back();",
        "",
    ),
    Bug(
        "trim-beyond-the-snapshot",
        "raft/storage/store.cc",
        "RunKey(write.head.base.index + 1)",
        "RunKey(write.head.base.index + 2)",
    ),
    Bug(
        "keep-the-chunks-of-an-abandoned-snapshot",
        "raft/storage/store.cc",
        "if (chunk.sequence == 0) batch.RemoveRange(staging.from, staging.until);",
        "",
    ),
    Bug(
        "snapshot-an-uncommitted-membership",
        "raft/driver.cc",
        "log.MembershipAt(applied_.index)",
        "log.membership()",
    ),
    Bug(
        "serve-before-applying-own-term",
        "raft/driver.cc",
        "core_.is_leader() && applied_.term == hard_state.term",
        "core_.is_leader()",
    ),
    Bug(
        "found-without-every-voter",
        "raft/core/formation.cc",
        "if (!message.group.is_nil()) return;",
        "",
    ),
    Bug(
        "commit-without-a-proposed-member",
        "broker/replication/leadership.cc",
        "|| IsProposed(follower.id)",
        "",
    ),
    Bug(
        "commit-past-eligible-replicas",
        "broker/replication/leadership.cc",
        "(is_pinned_ || !has_enough_in_sync())",
        "!has_enough_in_sync()",
    ),
    Bug(
        "join-before-the-epochs-start",
        "broker/replication/leadership.cc",
        "follower.end_offset < epoch_start_ ||",
        "",
    ),
    Bug(
        "join-on-an-earlier-process-fetch",
        "broker/replication/leadership.cc",
        "follower.broker_epoch != broker->epoch ||",
        "",
    ),
    Bug(
        "compare-only-the-ends-of-logs",
        "broker/replication/following.h",
        "leaders_end.epoch < last_fetched_epoch ||",
        "",
    ),
    Bug(
        "truncate-where-the-leaders-epoch-ends",
        "broker/replication/following.h",
        "std::min(leaders_end.end_offset, own_end.end_offset)",
        "std::max(leaders_end.end_offset, own_end.end_offset)",
    ),
    Bug(
        "let-a-refused-change-succeed-later",
        "controller/commands/isr.cc",
        "draft.Touch();",
        "",
    ),
    Bug(
        "accept-a-stale-isr-change",
        "controller/commands/isr.cc",
        "change.partition_epoch() < partition.partition_epoch",
        "false",
    ),
    Bug(
        "trust-an-unclean-restart",
        "controller/commands/partition_draft.cc",
        "RestartOf(id) >= Restart::kUnclean",
        "RestartOf(id) >= Restart::kEmpty",
    ),
    Bug(
        "forget-who-leaves-a-small-isr",
        "controller/commands/partition_draft.cc",
        "MoveIf(isr_, eligible_, std::not_fn(In(isr)));",
        "",
    ),
    Bug(
        "cancel-a-move-that-holds-the-copies",
        "controller/commands/partition_draft.cc",
        "return added > 0 &&",
        "return added < 0 &&",
    ),
    Bug(
        "trust-an-old-clean-marker",
        "controller/commands/brokers.cc",
        "clean_epoch == old->epoch",
        "clean_epoch > 0",
    ),
    Bug(
        "recover-before-all-have-reported",
        "controller/commands/replica_reports.cc",
        "std::ranges::count_if(logs, has_seat) < std::ssize(seated)",
        "logs.empty()",
    ),
    Bug(
        "recover-from-any-replica",
        "controller/commands/replica_reports.cc",
        "best = FurthestOf(logs, has_seat);",
        "best = FurthestOf(logs, [](auto&) { return true; });",
    ),
    Bug(
        "recover-by-a-dead-process-report",
        "controller/commands/replica_reports.cc",
        "log->broker_epoch == image.FindBroker(id)->epoch",
        "true",
    ),
]


class Workspace:
    """A copy of the tree, with a Bazel server of its own."""

    def __init__(self, scratch: Path) -> None:
        self.tree = scratch / "tree"
        self.bazel = ["bazel", f"--output_base={scratch / 'out'}"]
        skipped = shutil.ignore_patterns(".git", "bazel-*", "__pycache__", ".*_cache")
        shutil.copytree(ROOT, self.tree, ignore=skipped, symlinks=True)

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=self.tree, capture_output=True, text=True, check=False)

    def simulate(self, target: str, seeds: int) -> str | None:
        """Returns what went wrong and on which seed, if anything did."""
        built = self.run(*self.bazel, "build", target)
        if built.returncode != 0:
            sys.exit(f"the build failed:\n{built.stderr}")
        ran = self.run(
            "bazel-bin" + target[1:].replace(":", "/"), "--first_seed=1", f"--seeds={seeds}"
        )
        if ran.returncode == 0:
            return None
        seed = re.search(r"^seed (\d+) failed", ran.stderr, re.MULTILINE)
        cause = re.search(r"violated (\w+)|(Check failed.*)|(stopping: .*)", ran.stderr)
        if seed is None or cause is None:
            sys.exit(f"the simulator ended without a verdict:\n{ran.stderr}")
        return f"seed {seed[1]}, {next(filter(None, cause.groups()))}"

    def catch(self, bug: Bug) -> str | None:
        path = self.tree / bug.path
        original = path.read_text()
        path.write_text(bug.plant(original))
        verdict = self.simulate(bug.simulator, MAX_SEEDS)
        path.write_text(original)
        return verdict


def hunt(bugs: list[Bug], workspace: Workspace) -> int:
    for simulator in sorted({bug.simulator for bug in bugs}):
        if failure := workspace.simulate(simulator, 1000):
            sys.exit(f"{simulator} fails with no bug planted: {failure}")
    survivors = 0
    for bug in bugs:
        verdict = workspace.catch(bug)
        survivors += verdict is None
        print(f"{bug.name:<46}{verdict or f'SURVIVED {MAX_SEEDS} seeds'}", flush=True)
    print(f"{len(bugs) - survivors} of {len(bugs)} planted bugs were caught")
    return 1 if survivors else 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Plants bugs that the simulator must catch.")
    parser.add_argument("--check", action="store_true", help="only check that each still applies")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the bugs to plant; default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {bug.name for bug in BUGS}:
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    bugs = [bug for bug in BUGS if not arguments.names or bug.name in arguments.names]
    for bug in bugs:
        bug.plant((ROOT / bug.path).read_text())
    if arguments.check:
        return 0
    with tempfile.TemporaryDirectory(prefix="kelek-planted-") as scratch:
        workspace = Workspace(Path(scratch))
        try:
            return hunt(bugs, workspace)
        finally:
            workspace.run(*workspace.bazel, "shutdown")


if __name__ == "__main__":
    sys.exit(main())
