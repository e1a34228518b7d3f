#ifndef KELEK_BASE_LOGGING_H_
#define KELEK_BASE_LOGGING_H_

#include <string>
#include <string_view>

namespace kelek {

// Sends glog's output to stderr, one printable line a message, each naming the node.
void InitLogging(std::string node);

// Sets the role and term that every later line carries, such as "role=leader term=3".
void SetLogRole(std::string role);

// Ends the process at once with one clear line, for faults after which nothing may be
// acknowledged, such as a failed sync.
[[noreturn]] void Halt(std::string_view reason);

// Names the calling thread for top, perf and gdb. At most 15 characters.
void NameThisThread(const char* name);

}  // namespace kelek

#endif  // KELEK_BASE_LOGGING_H_
