// Catches what protobuf's text parser would otherwise print.

#ifndef SINGA_CONFIG_PARSE_ERROR_H_
#define SINGA_CONFIG_PARSE_ERROR_H_

#include <google/protobuf/io/tokenizer.h>

#include <climits>
#include <string>

#include "config/outline.h"

namespace singa {

// Keeps only the first error, since the others follow from it.
class FirstParseError : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (found()) return;
    point_ = {line, column};
    message_ = message;
  }

  [[nodiscard]] bool found() const { return !message_.empty(); }
  // Where the error is: beyond any text if there was none.
  [[nodiscard]] TextPoint point() const { return point_; }
  [[nodiscard]] const std::string& message() const { return message_; }

 private:
  TextPoint point_{INT_MAX, INT_MAX};
  std::string message_;
};

}  // namespace singa

#endif  // SINGA_CONFIG_PARSE_ERROR_H_
