#ifndef KELEK_TOOLS_CLI_OUTCOME_H_
#define KELEK_TOOLS_CLI_OUTCOME_H_

#include <cstdint>
#include <expected>
#include <string>

#include "base/result.h"
#include "proto/kafka/error_code.h"

namespace kelek::cli {

// docs/cli.md promises these.
enum class ExitCode : uint8_t {
  kDone = 0,
  kFailed = 1,
  kInvalid = 2,
  kNotFound = 3,
  kAlreadyExists = 4,
  kUnavailable = 5,
};

// Why a command did not succeed. Other errors convert to it, so that KELEK_TRY passes them up.
struct Failure {
  Failure(ExitCode exit_code, std::string error, std::string message)
      : exit_code(exit_code), error(std::move(error)), message(std::move(message)) {}
  Failure(const Error& error);             // NOLINT(google-explicit-constructor)
  Failure(const kafka::Refusal& refusal);  // NOLINT(google-explicit-constructor)

  ExitCode exit_code;
  std::string error;  // A name for scripts: Kafka's, if there is one.
  std::string message;
};

template <typename T = void>
using Outcome = std::expected<T, Failure>;

// The command line is wrong.
template <typename... Args>
std::unexpected<Failure> Misuse(fmt::format_string<Args...> format, Args&&... args) {
  return std::unexpected(
      Failure(ExitCode::kInvalid, "USAGE", fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_OUTCOME_H_
