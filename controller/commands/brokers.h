#ifndef KELEK_CONTROLLER_COMMANDS_BROKERS_H_
#define KELEK_CONTROLLER_COMMANDS_BROKERS_H_

#include "controller/commands/command.h"
#include "proto/admin.pb.h"

namespace kelek::controller {

inline constexpr size_t kMaxBrokers = 10'000;
inline constexpr int32_t kProducerIdsPerBlock = 1000;

Decision<v1::RegisterBrokerResponse> RegisterBroker(const Context& context,
                                                    const v1::RegisterBrokerRequest& request);
Decision<v1::UnregisterBrokerResponse> UnregisterBroker(const Context& context,
                                                        const v1::UnregisterBrokerRequest& request);
Decision<v1::AllocateProducerIdsResponse> AllocateProducerIds(
    const Context& context, const v1::AllocateProducerIdsRequest& request);
OrRefusal<v1::ListBrokersResponse> ListBrokers(const Context& context,
                                               const v1::ListBrokersRequest& request);

// Whether a call comes from the process that holds a broker's registration.
OrRefusal<const metadata::Broker*> CheckRegistration(const Image& image, BrokerId id,
                                                     int64_t epoch);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_BROKERS_H_
