#include "raft/codec.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "raft/raft.pb.h"

namespace kelek::raft {
namespace {

namespace pb = v1::raft;

// No real counter comes near this, and sums of counters below it cannot overflow.
constexpr uint64_t kMaxCounter = uint64_t{1} << 62;

std::string BytesOf(const Uuid& id) { return id.is_nil() ? "" : id.ToBytes(); }

void Put(const ReplicaId& id, pb::ReplicaId& to) {
  to.set_node(id.node);
  to.set_directory(BytesOf(id.directory));
}

void Put(LogPosition position, pb::LogPosition& to) {
  to.set_term(position.term.value);
  to.set_index(position.index.value);
}

void Put(const Membership& membership, pb::Membership& to) {
  for (const Member& member : membership.members) {
    pb::Member& added = *to.add_members();
    Put(member.id, *added.mutable_id());
    added.set_host(member.address.host);
    added.set_port(member.address.port);
    added.set_voter(member.voter);
  }
  to.mutable_former()->Assign(membership.former.begin(), membership.former.end());
}

void Put(const Run& run, pb::Run& to) {
  to.set_first(run.first.value);
  to.set_term(run.term.value);
  to.set_commands(*run.commands);
  if (run.membership) Put(*run.membership, *to.mutable_membership());
}

void Put(const SnapshotLabel& label, pb::SnapshotLabel& to) {
  to.set_group(BytesOf(label.group));
  Put(label.last_included, *to.mutable_last_included());
  Put(label.membership, *to.mutable_membership());
}

void Put(const Probe& probe, pb::Message& to) { to.mutable_probe()->set_token(probe.token); }

void Put(const Hello& hello, pb::Message& to) {
  pb::Hello& body = *to.mutable_hello();
  body.set_token(hello.token);
  body.mutable_initial_voters()->Assign(hello.initial_voters.begin(), hello.initial_voters.end());
}

void Put(const VoteRequest& request, pb::Message& to) {
  pb::VoteRequest& body = *to.mutable_vote_request();
  body.set_poll(request.poll);
  Put(request.last, *body.mutable_last());
}

void Put(const VoteReply& reply, pb::Message& to) {
  pb::VoteReply& body = *to.mutable_vote_reply();
  body.set_poll(reply.poll);
  body.set_granted(reply.granted);
}

void Put(const Append& append, pb::Message& to) {
  pb::Append& body = *to.mutable_append();
  Put(append.previous, *body.mutable_previous());
  for (const Run& run : append.runs) Put(run, *body.add_runs());
  body.set_commit(append.commit.value);
  body.set_round(append.round.value);
  body.set_wants_reply(append.wants_reply);
}

void Put(const Ack& ack, pb::Message& to) {
  pb::Ack& body = *to.mutable_ack();
  body.set_matched(ack.matched.value);
  body.set_durable(ack.durable.value);
  body.set_round(ack.round.value);
  body.set_applied(ack.applied.value);
}

void Put(const Mismatch& mismatch, pb::Message& to) {
  pb::Mismatch& body = *to.mutable_mismatch();
  body.set_rejected(mismatch.rejected.value);
  Put(mismatch.hint, *body.mutable_hint());
  body.set_round(mismatch.round.value);
}

void Put(const SnapshotChunk& chunk, pb::Message& to) {
  pb::SnapshotChunk& body = *to.mutable_snapshot_chunk();
  body.set_transfer(chunk.transfer);
  body.set_sequence(chunk.sequence);
  Put(chunk.label, *body.mutable_label());
  body.set_pairs(*chunk.pairs);
  body.set_last(chunk.last);
}

void Put(const SnapshotAck& ack, pb::Message& to) {
  pb::SnapshotAck& body = *to.mutable_snapshot_ack();
  body.set_transfer(ack.transfer);
  body.set_staged(ack.staged);
}

void Put(const TakeOver& /*take_over*/, pb::Message& to) { to.mutable_take_over(); }

// Converts one parsed message, and remembers the first thing wrong with it.
class Reader {
 public:
  void Parse(std::string_view bytes, google::protobuf::MessageLite& into) {
    Require(into.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())), "encoding");
  }

  template <typename T>
  Result<T> Finish(T value) const {
    if (fault_ != nullptr) return Fail("malformed {}", fault_);
    return value;
  }

  template <typename Counter>
  Counter Count(uint64_t value) {
    Require(value < kMaxCounter, "counter");
    return {value};
  }

  Uuid Id(const std::string& bytes) {
    const std::optional<Uuid> id = Uuid::FromBytes(bytes);
    Require(id || bytes.empty(), "id");
    return id.value_or(Uuid{});
  }

  ReplicaId Get(const pb::ReplicaId& id) { return {id.node(), Id(id.directory())}; }

  LogPosition Get(const pb::LogPosition& position) {
    return {Count<Term>(position.term()), Count<Index>(position.index())};
  }

  Membership Get(const pb::Membership& from) {
    Membership membership;
    if (!Require(
            std::cmp_less_equal(std::max(from.members_size(), from.former_size()), kMaxMembers),
            "membership")) {
      return membership;
    }
    NodeId previous = -1;
    for (const pb::Member& member : from.members()) {
      Require(std::exchange(previous, member.id().node()) < member.id().node() &&
                  member.host().size() <= kMaxHostBytes &&
                  member.port() <= std::numeric_limits<uint16_t>::max(),
              "member");
      membership.members.push_back({Get(member.id()),
                                    {member.host(), static_cast<uint16_t>(member.port())},
                                    member.voter()});
    }
    membership.former.assign(from.former().begin(), from.former().end());
    return membership;
  }

  Run Take(pb::Run& from) {
    Run run = {.first = Count<Index>(from.first()),
               .term = Count<Term>(from.term()),
               .count = static_cast<uint32_t>(CountPacked(from.commands()).value_or(0)),
               .commands = std::make_shared<std::string>(std::move(*from.mutable_commands()))};
    Require(run.count > 0, "run");
    Require(run.first > Index{1} || from.has_membership(), "first entry");
    if (from.has_membership()) {
      run.membership = std::make_shared<Membership>(Get(from.membership()));
      Require(run.commands->size() == 1 && run.membership->CountVoters() > 0, "membership");
    }
    return run;
  }

  SnapshotLabel Get(const pb::SnapshotLabel& from) {
    SnapshotLabel label = {Id(from.group()), Get(from.last_included()), Get(from.membership())};
    Require(label.last_included.index == Index{} || label.membership.CountVoters() > 0, "snapshot");
    return label;
  }

  Append Take(pb::Append& from, Term term) {
    Append append = {.previous = Get(from.previous()),
                     .commit = Count<Index>(from.commit()),
                     .round = Count<ReadId>(from.round()),
                     .wants_reply = from.wants_reply()};
    LogPosition end = append.previous;
    append.runs.reserve(from.runs_size());
    for (pb::Run& encoded : *from.mutable_runs()) {
      const Run& run = append.runs.emplace_back(Take(encoded));
      if (!Require(run.first == end.index + 1 && run.term >= end.term, "order of runs")) break;
      end = run.end();
    }
    Require(end.term <= term, "term");
    return append;
  }

  SnapshotChunk Take(pb::SnapshotChunk& from, Term term) {
    const std::optional<size_t> items = CountPacked(from.pairs());
    Require(items && *items % 2 == 0 && from.label().last_included().term() <= term.value, "chunk");
    return {.transfer = from.transfer(),
            .sequence = from.sequence(),
            .label = Get(from.label()),
            .pairs = std::make_shared<std::string>(std::move(*from.mutable_pairs())),
            .last = from.last()};
  }

  std::optional<Body> TakeBody(pb::Message& from) {
    switch (from.body_case()) {
      case pb::Message::kProbe:
        return Probe{from.probe().token()};
      case pb::Message::kHello: {
        const auto& voters = from.hello().initial_voters();
        Require(std::cmp_less_equal(voters.size(), kMaxMembers), "list of voters");
        return Hello{from.hello().token(), {voters.begin(), voters.end()}};
      }
      case pb::Message::kVoteRequest:
        return VoteRequest{from.vote_request().poll(), Get(from.vote_request().last())};
      case pb::Message::kVoteReply:
        return VoteReply{from.vote_reply().poll(), from.vote_reply().granted()};
      case pb::Message::kAppend:
        return Take(*from.mutable_append(), Term{from.term()});
      case pb::Message::kAck:
        Require(from.ack().durable() <= from.ack().matched(), "acknowledgement");
        return Ack{Count<Index>(from.ack().matched()), Count<Index>(from.ack().durable()),
                   Count<ReadId>(from.ack().round()), Count<Index>(from.ack().applied())};
      case pb::Message::kMismatch:
        return Mismatch{Count<Index>(from.mismatch().rejected()), Get(from.mismatch().hint()),
                        Count<ReadId>(from.mismatch().round())};
      case pb::Message::kSnapshotChunk:
        return Take(*from.mutable_snapshot_chunk(), Term{from.term()});
      case pb::Message::kSnapshotAck:
        return SnapshotAck{from.snapshot_ack().transfer(), from.snapshot_ack().staged()};
      case pb::Message::kTakeOver:
        return TakeOver{};
      case pb::Message::BODY_NOT_SET:
        break;
    }
    return std::nullopt;
  }

 private:
  bool Require(bool holds, const char* what) {
    if (!holds && fault_ == nullptr) fault_ = what;
    return holds;
  }

  const char* fault_ = nullptr;
};

}  // namespace

std::string Encode(const Message& message) {
  pb::Message to;
  to.set_group(BytesOf(message.group));
  Put(message.from, *to.mutable_from());
  Put(message.to, *to.mutable_to());
  to.set_term(message.term.value);
  std::visit([&](const auto& body) { Put(body, to); }, message.body);
  return to.SerializeAsString();
}

std::string Encode(const Run& run) {
  pb::Run to;
  Put(run, to);
  return to.SerializeAsString();
}

std::string Encode(const StoredLogHead& stored) {
  const LogHead& head = stored.head;
  pb::LogHead to;
  to.set_directory(BytesOf(stored.directory));
  to.set_group(BytesOf(head.hard_state.group));
  to.set_term(head.hard_state.term.value);
  if (head.hard_state.vote) Put(*head.hard_state.vote, *to.mutable_vote());
  Put(head.base, *to.mutable_base());
  to.set_last(head.last.value);
  to.set_commit(head.commit.value);
  return to.SerializeAsString();
}

std::string Encode(const StoredStateHead& stored) {
  pb::StateHead to;
  to.set_directory(BytesOf(stored.directory));
  to.set_second_area(stored.second_area);
  Put(stored.label, *to.mutable_label());
  return to.SerializeAsString();
}

Result<std::optional<Message>> DecodeMessage(std::string_view bytes) {
  Reader reader;
  pb::Message from;
  reader.Parse(bytes, from);
  std::optional<Message> message;
  if (std::optional<Body> body = reader.TakeBody(from)) {
    message = {reader.Id(from.group()), reader.Get(from.from()), reader.Get(from.to()),
               reader.Count<Term>(from.term()), *std::move(body)};
  }
  return reader.Finish(std::move(message));
}

Result<Run> DecodeRun(std::string_view bytes) {
  Reader reader;
  pb::Run from;
  reader.Parse(bytes, from);
  return reader.Finish(reader.Take(from));
}

Result<StoredLogHead> DecodeLogHead(std::string_view bytes) {
  Reader reader;
  pb::LogHead from;
  reader.Parse(bytes, from);
  LogHead head = {
      .hard_state = {.group = reader.Id(from.group()), .term = reader.Count<Term>(from.term())},
      .base = reader.Get(from.base()),
      .last = reader.Count<Index>(from.last()),
      .commit = reader.Count<Index>(from.commit())};
  if (from.has_vote()) head.hard_state.vote = reader.Get(from.vote());
  return reader.Finish(StoredLogHead{reader.Id(from.directory()), head});
}

Result<StoredStateHead> DecodeStateHead(std::string_view bytes) {
  Reader reader;
  pb::StateHead from;
  reader.Parse(bytes, from);
  return reader.Finish(
      StoredStateHead{reader.Id(from.directory()), from.second_area(), reader.Get(from.label())});
}

}  // namespace kelek::raft
