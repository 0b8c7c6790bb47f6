// Reads the protobuf text format of job.conf and singa.conf.

#ifndef SINGA_CONFIG_PROTO_TEXT_H_
#define SINGA_CONFIG_PROTO_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "config/fields.h"
#include "config/positions.h"

namespace singa {

inline constexpr int64_t kMaxTextBytes = 4 << 20;
inline constexpr int kMaxNesting = 32;

// The contents of a regular file of at most kMaxTextBytes. Throws InputError.
std::string ReadTextFile(const std::string& path);

// Fills `message`, leaving required fields unchecked, and returns where each
// field was written. Throws InputError, naming `source_name` and the line.
Positions ParseProtoText(std::string_view text, const std::string& source_name,
                         ProtoMessage& message);

// `text` without its extensions, for a program that may not know them. The
// other fields stay on their lines. Throws InputError.
std::string WithoutExtensions(std::string_view text,
                              const std::string& source_name);

}  // namespace singa

#endif  // SINGA_CONFIG_PROTO_TEXT_H_
