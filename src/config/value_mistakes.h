// What is wrong with one value as it was typed.

#ifndef SINGA_CONFIG_VALUE_MISTAKES_H_
#define SINGA_CONFIG_VALUE_MISTAKES_H_

#include <string>

#include "config/fields.h"

namespace singa {

// Each Explain function returns the problem and its remedy, or "" if there is
// none.

// Explains a value that protobuf reads otherwise than it was meant: `010` as 8,
// `1e99` as infinity, the `\t` of "data\train" as a tab.
std::string ExplainMisreadValue(const Field* field, const std::string& value);

// Explains a value that protobuf refuses.
std::string ExplainRefusedValue(const Field* field, const std::string& value);

// `text`, shortened and without control characters, for quoting in a message.
std::string Excerpt(std::string text);

}  // namespace singa

#endif  // SINGA_CONFIG_VALUE_MISTAKES_H_
