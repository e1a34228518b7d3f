#include "tools/cli/user_commands.h"

#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "metadata/records.h"
#include "proto/admin.pb.h"
#include "security/new_credential.h"
#include "tools/cli/admin.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"

namespace kelek::cli {

DEFINE_string(mechanism, "", "SCRAM-SHA-256 or SCRAM-SHA-512. Default: both.");
DEFINE_string(password_file, "",
              "A file with the password on one line. Default: $KELEK_NEW_PASSWORD.");
DEFINE_int32(iterations, metadata::kMinScramIterations,
             "How slow a guess at the password is, from 4096 to 16384.");

namespace {

using metadata::kMaxScramIterations;
using metadata::kMinScramIterations;
using security::Mechanism;

Outcome<std::vector<Mechanism>> ChosenMechanisms() {
  if (!IsSet("mechanism")) return std::vector{Mechanism::kScramSha256, Mechanism::kScramSha512};
  const std::optional<Mechanism> found = security::FindMechanism(ToUpper(FLAGS_mechanism));
  if (!found || !IsScram(*found)) return Misuse("--mechanism is SCRAM-SHA-256 or SCRAM-SHA-512");
  return std::vector{*found};
}

Outcome<std::string> ReadPassword() {
  constexpr size_t kMaxBytes = 4096;
  const char* from_environment = std::getenv("KELEK_NEW_PASSWORD");
  std::string password = from_environment != nullptr ? from_environment : "";
  if (IsSet("password-file")) {
    KELEK_ASSIGN(password, ReadFile(FLAGS_password_file, kMaxBytes));
    password.erase(password.find_last_not_of("\r\n") + 1);
    if (password.starts_with("\xef\xbb\xbf")) password.erase(0, 3);
  }
  if (password.empty()) return Misuse("give a password in --password-file or $KELEK_NEW_PASSWORD");
  if (password != Printable(password)) return Misuse("the password is not one line of UTF-8");
  return password;
}

// One call can change one credential of a user.
Outcome<v1::AlterScramCredentialsResponse> Alter(const v1::AlterScramCredentialsRequest& request) {
  KELEK_ASSIGN(auto response, Call<v1::AlterScramCredentialsResponse>(request));
  for (const auto& result : response.results()) KELEK_TRY(CheckResult(result));
  return response;
}

// Only keys that are derived from the password leave this process.
Outcome<> SetUser(const Arguments& arguments) {
  if (FLAGS_iterations < kMinScramIterations || FLAGS_iterations > kMaxScramIterations)
    return Misuse("--iterations is from {} to {}", kMinScramIterations, kMaxScramIterations);
  KELEK_ASSIGN(const std::vector<Mechanism> mechanisms, ChosenMechanisms());
  KELEK_ASSIGN(const std::string password, ReadPassword());
  v1::AlterScramCredentialsResponse all;
  for (const Mechanism scram : mechanisms) {
    v1::AlterScramCredentialsRequest request;
    *request.add_upsertions() = metadata::ToProto(
        security::NewCredential(UserName(arguments[0]), scram, password, FLAGS_iterations));
    KELEK_ASSIGN(all, Alter(request));
  }
  return ShowChange(all, "Set the password of " + UserName(arguments[0]));
}

Outcome<> DeleteUser(const Arguments& arguments) {
  KELEK_ASSIGN(const std::vector<Mechanism> mechanisms, ChosenMechanisms());
  // It succeeds if the user had any of the credentials.
  Outcome<v1::AlterScramCredentialsResponse> deleted = Fail("no mechanism was tried");
  for (const Mechanism scram : mechanisms) {
    v1::AlterScramCredentialsRequest request;
    *request.add_deletions() = metadata::ToProto(metadata::ScramCredential{
        .user = {UserName(arguments[0]), security::StoredMechanismOf(scram)}});
    auto outcome = Alter(request);
    if (!outcome && outcome.error().error != "RESOURCE_NOT_FOUND") {
      return std::unexpected(outcome.error());
    }
    if (outcome || !deleted) deleted = std::move(outcome);
  }
  KELEK_TRY(deleted);
  return ShowChange(*deleted, "Deleted the password of " + UserName(arguments[0]));
}

Outcome<> ListUsers(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(const auto response,
               Call<v1::DescribeScramCredentialsResponse>(v1::DescribeScramCredentialsRequest()));
  return Show(response, [&] {
    Table table({"USER", "MECHANISM", "ITERATIONS"});
    for (const v1::ScramCredential& credential : response.credentials()) {
      const bool is_short = credential.mechanism() == v1::ScramCredential::SHA_256;
      table.Add({credential.user(),
                 std::string(Name(is_short ? Mechanism::kScramSha256 : Mechanism::kScramSha512)),
                 std::to_string(credential.iterations())});
    }
    table.Print();
  });
}

}  // namespace

Commands UserCommands() {
  return {
      {"user set",
       "NAME",
       "Creates a SCRAM user, or changes its password.",
       ChangeFlags("password-file,mechanism,iterations"),
       {"user set orders --password-file=orders.txt"},
       SetUser},
      {"user delete",
       "NAME",
       "Deletes a SCRAM user's password.\nIts ACLs, quotas and tokens stay.",
       ChangeFlags("mechanism"),
       {"user delete orders"},
       DeleteUser},
      {"user list", "", "Lists the SCRAM users.", QueryFlags(), {"user list"}, ListUsers},
  };
}

}  // namespace kelek::cli
