#ifndef KELEK_METADATA_TOKEN_HMAC_H_
#define KELEK_METADATA_TOKEN_HMAC_H_

#include <string>
#include <string_view>

namespace kelek::metadata {

// A delegation token's password: the HMAC-SHA512 of its id, as Apache Kafka derives it.
std::string TokenHmac(std::string_view secret, std::string_view token_id);

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_TOKEN_HMAC_H_
