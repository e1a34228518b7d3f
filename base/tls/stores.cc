#include "base/tls/stores.h"

#include <openssl/pkcs12.h>
#include <re2/re2.h>

#include <algorithm>
#include <cctype>

#include "base/file.h"
#include "base/tls/openssl.h"

namespace kelek::tls {
namespace {

constexpr size_t kMaxStoreBytes = size_t{16} << 20;
constexpr std::string_view kInlineKey = "ssl.keystore.key";
constexpr std::string_view kInlineTrust = "ssl.truststore.certificates";

struct Contents {
  Key key;
  std::vector<Certificate> certificates;
};

// In a properties file, PEM loses its line ends. This puts them back.
std::string Relined(std::string_view pem) {
  constexpr size_t kLineLength = 64;
  static const RE2 block(
      R"(-----BEGIN ([A-Z0-9 ]+)-----([A-Za-z0-9+/=\s]*)-----END [A-Z0-9 ]+-----)");
  std::string relined;
  re2::StringPiece rest(pem.data(), pem.size());
  for (std::string kind, body; RE2::FindAndConsume(&rest, block, &kind, &body);) {
    std::erase_if(body, [](unsigned char c) { return std::isspace(c) != 0; });
    relined += fmt::format("-----BEGIN {}-----\n", kind);
    for (size_t at = 0; at < body.size(); at += kLineLength)
      relined += body.substr(at, kLineLength) + "\n";
    relined += fmt::format("-----END {}-----\n", kind);
  }
  return relined;
}

Result<std::string> ReadStore(const std::string& location, std::string_view inline_key,
                              const std::string& inline_pem) {
  if (location.empty()) {
    std::string relined = Relined(inline_pem);
    if (relined.empty() && !inline_pem.empty()) return Fail("{}: it is not PEM", inline_key);
    return relined;
  }
  KELEK_ASSIGN(std::string bytes, ReadFile(location, kMaxStoreBytes));
  if (bytes.empty()) return Fail("{} is empty", location);
  if (bytes.starts_with("\xFE\xED\xFE\xED") || bytes.starts_with("\xCE\xCE\xCE\xCE")) {
    return Fail(
        "{0} is in Java's own format. Convert it with: keytool -importkeystore -srckeystore {0} "
        "-destkeystore {0}.p12 -deststoretype PKCS12",
        location);
  }
  return bytes;
}

Result<Contents> OpenPkcs12(std::string_view bytes, const std::string& password) {
  const Owned<PKCS12, PKCS12_free> store(d2i_PKCS12_bio(Reading(bytes).get(), nullptr));
  if (store == nullptr) return FailWithReason("it is neither PEM nor PKCS12");
  EVP_PKEY* key = nullptr;
  X509* own = nullptr;
  STACK_OF(X509)* others = nullptr;
  if (PKCS12_parse(store.get(), password.c_str(), &key, &own, &others) != 1) {
    return FailWithReason("its password is wrong, its key has another, or it uses an old cipher");
  }
  Contents contents = {.key = Key(key)};
  if (own != nullptr) contents.certificates.emplace_back(own);
  while (X509* next = sk_X509_shift(others)) contents.certificates.emplace_back(next);
  sk_X509_free(others);
  if (contents.certificates.empty()) return Fail("it has no certificate");
  return contents;
}

bool IsPem(std::string_view bytes) { return bytes.contains("-----BEGIN "); }

std::string Joined(const std::vector<Certificate>& certificates) {
  std::string pem;
  for (const Certificate& certificate : certificates) pem += ToPem(*certificate);
  return pem;
}

Result<> OpenKeyStore(std::string_view bytes, const Options& options, Material& material) {
  Contents contents;
  if (IsPem(bytes)) {
    KELEK_ASSIGN(contents.key, KeyIn(bytes, options.key_password));
    KELEK_ASSIGN(contents.certificates, CertificatesIn(bytes));
  } else {
    KELEK_ASSIGN(contents, OpenPkcs12(bytes, options.keystore_password));
    if (contents.key == nullptr) return Fail("it has no private key");
  }
  if (X509_check_private_key(contents.certificates.front().get(), contents.key.get()) != 1) {
    return FailWithReason("its first certificate is not that of its key");
  }
  material.key = ToPem(*contents.key);
  material.chain = Joined(contents.certificates);
  return {};
}

Result<> OpenTrustStore(std::string_view bytes, const Options& options, Material& material) {
  Contents contents;
  if (IsPem(bytes)) {
    KELEK_ASSIGN(contents.certificates, CertificatesIn(bytes));
  } else {
    KELEK_ASSIGN(contents, OpenPkcs12(bytes, options.truststore_password));
  }
  material.roots = Joined(contents.certificates);
  return {};
}

Result<> Naming(const std::string& location, std::string_view inline_key, const Result<>& opened) {
  if (opened) return {};
  return Fail("cannot use {}: {}", location.empty() ? inline_key : location,
              opened.error().message);
}

}  // namespace

Result<Stores> ReadStores(const Options& options) {
  Stores stores;
  KELEK_ASSIGN(stores.keys, ReadStore(options.keystore_location, kInlineKey,
                                      options.keystore_key + options.keystore_certificate_chain));
  KELEK_ASSIGN(stores.trust, ReadStore(options.truststore_location, kInlineTrust,
                                       options.truststore_certificates));
  return stores;
}

Result<Material> OpenStores(const Stores& stores, const Options& options) {
  Material material;
  if (!stores.keys.empty()) {
    KELEK_TRY(Naming(options.keystore_location, kInlineKey,
                     OpenKeyStore(stores.keys, options, material)));
  }
  if (!stores.trust.empty()) {
    KELEK_TRY(Naming(options.truststore_location, kInlineTrust,
                     OpenTrustStore(stores.trust, options, material)));
  }
  return material;
}

}  // namespace kelek::tls
