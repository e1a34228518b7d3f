#ifndef KELEK_RAFT_CORE_REFUSE_H_
#define KELEK_RAFT_CORE_REFUSE_H_

#include <fmt/core.h>

#include <expected>
#include <utility>

#include "raft/admin.h"

namespace kelek::raft {

template <typename... Args>
std::unexpected<Refusal> Refuse(Refusal::Reason reason, fmt::format_string<Args...> format,
                                Args&&... args) {
  return std::unexpected(Refusal{reason, fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_REFUSE_H_
