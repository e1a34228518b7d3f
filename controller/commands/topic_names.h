#ifndef KELEK_CONTROLLER_COMMANDS_TOPIC_NAMES_H_
#define KELEK_CONTROLLER_COMMANDS_TOPIC_NAMES_H_

#include "controller/commands/command.h"

namespace kelek::controller {

// Refuses a name that is illegal, taken, or too like one that is taken.
OrRefusal<> CheckNewTopicName(const Image& image, std::string_view name);

// The topic with this name, or with this id in text form. Exactly one of them is given.
OrRefusal<const metadata::Topic*> LookUpTopic(const Image& image, std::string_view name,
                                              std::string_view id = {});

// `id` is 16 bytes. Null if there is no such topic.
const metadata::Topic* FindTopicById(const Image& image, std::string_view id);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_TOPIC_NAMES_H_
