// Turns a fault in a protobuf text into words that say what to fix.

#ifndef SINGA_CONFIG_MISTAKES_H_
#define SINGA_CONFIG_MISTAKES_H_

#include <optional>
#include <string>
#include <string_view>

#include "config/parse_error.h"

namespace singa {

struct Mistake {
  int line = 0;  // From 1.
  std::string problem;
};

// The first value that protobuf misread, or else the cause of its `error`, if
// it had one, in parsing `text` as a `root`.
std::optional<Mistake> FindMistake(std::string_view text,
                                   const google::protobuf::Descriptor* root,
                                   const FirstParseError& error);

}  // namespace singa

#endif  // SINGA_CONFIG_MISTAKES_H_
