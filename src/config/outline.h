// The fields of a protobuf text as they were typed, for explaining mistakes.

#ifndef SINGA_CONFIG_OUTLINE_H_
#define SINGA_CONFIG_OUTLINE_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/fields.h"

namespace singa {

// Line and column, counted from zero as protobuf's tokenizer does.
using TextPoint = std::pair<int, int>;

inline constexpr int kNoStatement = -1;

// `name: value`, `name: [value, value]` or the start of `name { }`.
struct Statement {
  int line = 0;               // From 1.
  int parent = kNoStatement;  // The statement whose block holds this one.
  const google::protobuf::Descriptor* scope = nullptr;  // The parent's type.
  std::string name;                 // An extension's is in brackets.
  const Field* field = nullptr;     // Null if `scope` has no such field.
  std::string follower;             // The token after the name, such as ":".
  bool is_list = false;             // The values are in brackets.
  std::vector<std::string> values;  // As typed, with any quotes.
};

struct Outline {
  std::vector<Statement> statements;  // In the order of the text.
  int open_block = kNoStatement;      // The innermost block at `stop`.
  std::string stop_token;             // Empty at the end of the text.
};

// Lists the statements that begin before `stop`, which is where protobuf's
// parser gave up. That parser alone decides what is well formed.
Outline MakeOutline(std::string_view text,
                    const google::protobuf::Descriptor* root, TextPoint stop);

// `text` with spaces in place of each extension and its value.
std::string BlankExtensions(std::string text);

}  // namespace singa

#endif  // SINGA_CONFIG_OUTLINE_H_
