#include "raft/membership.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace kelek::raft {
namespace {

NodeId NodeOf(const Member& member) { return member.id.node; }

}  // namespace

const Member* Membership::Find(NodeId node) const {
  const auto found = std::ranges::find(members, node, NodeOf);
  return found == members.end() ? nullptr : &*found;
}

bool Membership::IsVoter(const ReplicaId& id) const {
  const Member* member = Find(id.node);
  return member != nullptr && member->voter && member->id == id;
}

size_t Membership::CountVoters() const {
  return static_cast<size_t>(std::ranges::count_if(members, &Member::voter));
}

Membership Membership::With(Member member) const {
  Membership next = *this;
  std::erase_if(next.members, [&](const Member& old) { return old.id.node == member.id.node; });
  std::erase(next.former, member.id.node);
  const auto place = std::ranges::lower_bound(next.members, member.id.node, {}, NodeOf);
  next.members.insert(place, std::move(member));
  return next;
}

Membership Membership::Without(NodeId node) const {
  Membership next = *this;
  std::erase_if(next.members, [&](const Member& member) { return member.id.node == node; });
  if (next.former.size() == kMaxMembers) next.former.erase(next.former.begin());
  next.former.push_back(node);
  return next;
}

std::string Membership::ToString() const {
  std::string text;
  for (const Member& member : members) {
    text += fmt::format("{}{}@{}{}", text.empty() ? "" : ", ", member.id.node,
                        member.address.ToString(), member.voter ? "" : " (learner)");
  }
  return text;
}

}  // namespace kelek::raft
