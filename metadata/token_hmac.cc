#include "metadata/token_hmac.h"

#include <glog/logging.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

namespace kelek::metadata {

std::string TokenHmac(std::string_view secret, std::string_view token_id) {
  std::string hmac(SHA512_DIGEST_LENGTH, '\0');
  CHECK(HMAC(EVP_sha512(), secret.data(), static_cast<int>(secret.size()),
             reinterpret_cast<const unsigned char*>(token_id.data()), token_id.size(),
             reinterpret_cast<unsigned char*>(hmac.data()), nullptr) != nullptr);
  return hmac;
}

}  // namespace kelek::metadata
