#include "broker/tier/aws.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <initializer_list>

#include "base/file.h"
#include "base/properties.h"
#include "base/text.h"
#include "security/crypto.h"

namespace kelek::broker {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr size_t kMaxPrefixBytes = 512;
constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";

// The first of these that is set and not empty.
std::string FirstOf(const TextMap& values, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = values.find(name);
    if (found != values.end() && !found->second.empty()) return found->second;
  }
  return "";
}

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char each) {
    return absl::ascii_isalnum(each) || punctuation.contains(each);
  });
}

std::string Escape(std::string_view text, std::string_view kept) {
  std::string escaped;
  for (const char each : text) {
    if (absl::ascii_isalnum(each) || kept.contains(each)) {
      escaped += each;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(each));
    }
  }
  return escaped;
}

std::string ProfileOf(const TextMap& variables) {
  const std::string profile = FirstOf(variables, {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  return profile.empty() ? "default" : profile;
}

std::string PathOf(const TextMap& variables, std::string_view variable, std::string_view name) {
  const std::string path = FirstOf(variables, {variable});
  const std::string home = FirstOf(variables, {"HOME"});
  if (path.empty()) return fmt::format("{}/.aws/{}", home, name);
  return path.starts_with("~/") ? home + path.substr(1) : path;
}

// A profile's section is [name] in the credentials file, and [profile name] in the config file.
Result<TextMap> ReadProfile(const std::string& path, std::string_view profile) {
  constexpr std::string_view kProfile = "profile ";
  KELEK_ASSIGN(const std::string bytes, ReadFile(path, kMaxFileBytes));
  const Result<std::string> text = ToUtf8(bytes);
  if (!text) return Fail("cannot read {}: {}", path, text.error().message);
  TextMap values;
  bool is_inside = false;
  for (const absl::string_view piece : absl::StrSplit(*text, absl::ByAnyChar("\r\n"))) {
    const std::string_view line = Trim({piece.data(), piece.size()});
    if (line.starts_with('[')) {
      std::string_view section = Trim(line.substr(1, line.find(']') - 1));
      if (section.starts_with(kProfile)) section = Trim(section.substr(kProfile.size()));
      is_inside = section == profile;
    } else if (const size_t equals = line.find('='); is_inside && equals != line.npos) {
      // No value that is used has a blank in it, so one begins a comment.
      const std::string_view value = Trim(line.substr(equals + 1));
      values[ToLower(Trim(line.substr(0, equals)))] = value.substr(0, value.find_first_of(" \t"));
    }
  }
  return values;
}

Result<std::string> FindRegion(const ObjectStoreOptions& options, const TextMap& variables) {
  std::string region = options.region;
  if (region.empty()) region = FirstOf(variables, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region.empty()) {
    const std::string path = PathOf(variables, "AWS_CONFIG_FILE", "config");
    region = FirstOf(ReadProfile(path, ProfileOf(variables)).value_or(TextMap()), {"region"});
  }
  if (region.empty()) return "us-east-1";
  if (!IsMadeOf(region, "-_")) return Fail("{} is not the name of a region", Quoted(region));
  return region;
}

// Errors do not repeat a URL, since a wrong one may hold a password.
Result<> ParseEndpoint(std::string_view endpoint, S3Location& location) {
  const size_t scheme_end = endpoint.find("://");
  location.scheme = ToLower(endpoint.substr(0, scheme_end));
  if (scheme_end != endpoint.npos) location.host = endpoint.substr(scheme_end + 3);
  if (location.host.ends_with('/')) location.host.pop_back();
  if ((location.scheme != "http" && location.scheme != "https") ||
      !IsMadeOf(location.host, ".-_:[]")) {
    return Fail("the S3 endpoint must be http://host[:port] or https://host[:port]");
  }
  return {};
}

}  // namespace

TextMap AwsVariables() {
  TextMap variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (text.starts_with("AWS_") || text.starts_with("HOME=")) {
      variables.emplace(text.substr(0, equals), Trim(text.substr(equals + 1)));
    }
  }
  return variables;
}

Result<S3Location> LocateBucket(const ObjectStoreOptions& options, const TextMap& variables) {
  const std::string rest = options.url.substr(std::string_view("s3://").size());
  const std::string bucket = rest.substr(0, rest.find('/'));
  if (!IsMadeOf(bucket, ".-_") || !absl::ascii_isalnum(bucket.front())) {
    return Fail("a bucket's name has only letters, digits, dots, hyphens and underscores");
  }
  S3Location location = {.name = fmt::format("s3://{}/", bucket),
                         .bucket_path = "/" + bucket,
                         .trusted_certificates = FirstOf(variables, {"AWS_CA_BUNDLE"})};
  for (const absl::string_view part :
       absl::StrSplit(absl::string_view(rest).substr(bucket.size()), '/', absl::SkipEmpty())) {
    if (part == "." || part == "..") return Fail("a prefix in a bucket cannot have . or .. in it");
    absl::StrAppend(&location.prefix, part, "/");
  }
  if (location.prefix.size() > kMaxPrefixBytes || Printable(location.prefix) != location.prefix) {
    return Fail("a prefix in a bucket is printable text of at most {} bytes", kMaxPrefixBytes);
  }
  KELEK_ASSIGN(location.region, FindRegion(options, variables));

  const std::string endpoint = options.endpoint.empty()
                                   ? FirstOf(variables, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"})
                                   : options.endpoint;
  if (!endpoint.empty()) {
    KELEK_TRY(ParseEndpoint(endpoint, location));
    return location;
  }
  location.scheme = "https";
  location.host = fmt::format("s3.{}.amazonaws.com{}", location.region,
                              location.region.starts_with("cn-") ? ".cn" : "");
  // AWS's certificates cover only one more label.
  if (IsMadeOf(bucket, "-") && bucket == ToLower(bucket)) {
    location.host = fmt::format("{}.{}", bucket, location.host);
    location.bucket_path.clear();
  }
  return location;
}

Result<AwsCredentials> FindCredentials(const TextMap& variables) {
  AwsCredentials found = {FirstOf(variables, {"AWS_ACCESS_KEY_ID"}),
                          FirstOf(variables, {"AWS_SECRET_ACCESS_KEY"}),
                          FirstOf(variables, {"AWS_SESSION_TOKEN"})};
  if (found.key_id.empty() != found.secret.empty()) {
    return FailAs(EACCES, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  }
  if (found.key_id.empty()) {
    const std::string path = PathOf(variables, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    const std::string profile = ProfileOf(variables);
    const Result<TextMap> values = ReadProfile(path, profile);
    if (!values) {
      return FailAs(EACCES, "no credentials: AWS_ACCESS_KEY_ID is not set, and {}",
                    values.error().message);
    }
    found = {FirstOf(*values, {"aws_access_key_id"}), FirstOf(*values, {"aws_secret_access_key"}),
             FirstOf(*values, {"aws_session_token"})};
    if (found.key_id.empty() || found.secret.empty()) {
      return FailAs(EACCES,
                    "no credentials: {} lacks aws_access_key_id or aws_secret_access_key for the "
                    "profile {}",
                    path, Quoted(profile));
    }
  }
  if (!std::ranges::all_of(found.key_id + found.session_token, absl::ascii_isgraph)) {
    return FailAs(EACCES, "the key id or the session token has characters that no header may");
  }
  return found;
}

std::string HttpHead::QueryText() const {
  std::string text;
  for (const auto& [name, value] : query) {
    absl::StrAppend(&text, text.empty() ? "" : "&", name, "=", Escape(value, "-._~"));
  }
  return text;
}

std::string EscapePath(std::string_view path) { return Escape(path, "-._~/"); }

std::string Sha256Hex(std::string_view bytes) {
  return absl::BytesToHexString(security::Hash(security::Sha256(), bytes));
}

void Sign(HttpHead& head, const std::string& body_sha256, const AwsCredentials& credentials,
          std::string_view region, int64_t now_ms) {
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now_ms / 1000));
  head.headers["x-amz-date"] = time;
  head.headers["x-amz-content-sha256"] = body_sha256;
  if (!credentials.session_token.empty()) {
    head.headers["x-amz-security-token"] = credentials.session_token;
  }
  std::string names;
  std::string lines;
  for (const auto& [name, value] : head.headers) {
    absl::StrAppend(&names, names.empty() ? "" : ";", name);
    absl::StrAppend(&lines, name, ":", value, "\n");
  }
  const std::string request = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", head.method, head.path,
                                          head.QueryText(), lines, names, body_sha256);

  const std::string scope = fmt::format("{}/{}/s3/aws4_request", time.substr(0, 8), region);
  std::string key = "AWS4" + credentials.secret;
  for (const std::string_view part : SplitList(scope, '/')) {
    key = security::Hmac(security::Sha256(), key, part);
  }
  const std::string signature =
      security::Hmac(security::Sha256(), key,
                     fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, scope, Sha256Hex(request)));
  head.headers["authorization"] =
      fmt::format("{} Credential={}/{},SignedHeaders={},Signature={}", kAlgorithm,
                  credentials.key_id, scope, names, absl::BytesToHexString(signature));
}

}  // namespace kelek::broker
