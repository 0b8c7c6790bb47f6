// Where the parts of a parsed message were written.

#ifndef SINGA_CONFIG_POSITIONS_H_
#define SINGA_CONFIG_POSITIONS_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/fields.h"

namespace singa {

// Messages are known by their addresses, so they must not be moved or copied.
// The field "" stands for the message itself.
class Positions {
 public:
  // `source_name` is the answer for a message that was never written.
  explicit Positions(std::string source_name)
      : source_name_(std::move(source_name)) {}

  // `places` holds a "FILE:LINE" for each time that the field was written.
  void Set(const ProtoMessage& message, std::string_view field,
           std::vector<std::string> places);

  // The places where the field was written, if any.
  [[nodiscard]] std::vector<std::string> Get(const ProtoMessage& message,
                                             std::string_view field) const;

  // The place of one value, or failing that of its message.
  [[nodiscard]] std::string Where(const ProtoMessage& message,
                                  std::string_view field = "",
                                  int index = 0) const;

  [[nodiscard]] const std::string& source_name() const { return source_name_; }

 private:
  using Key = std::pair<const ProtoMessage*, std::string>;

  std::string source_name_;
  std::map<Key, std::vector<std::string>> places_;
};

}  // namespace singa

#endif  // SINGA_CONFIG_POSITIONS_H_
