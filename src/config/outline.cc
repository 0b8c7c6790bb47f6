#include "config/outline.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

namespace singa {
namespace {

using google::protobuf::io::Tokenizer;
using Token = Tokenizer::Token;

// The parser has already met the same errors.
class IgnoreErrors : public google::protobuf::io::ErrorCollector {
  void AddError(int /*line*/, int /*column*/,
                const std::string& /*message*/) override {}
};

// The last token is always one of TYPE_END.
std::vector<Token> Tokenize(std::string_view text) {
  google::protobuf::io::ArrayInputStream stream(text.data(),
                                                static_cast<int>(text.size()));
  IgnoreErrors errors;
  Tokenizer tokenizer(&stream, &errors);
  tokenizer.set_allow_f_after_float(true);
  tokenizer.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  std::vector<Token> tokens;
  do {
    tokenizer.Next();
    tokens.push_back(tokenizer.current());
  } while (tokens.back().type != Tokenizer::TYPE_END);
  return tokens;
}

TextPoint StartOf(const Token& token) { return {token.line, token.column}; }

bool IsOneOf(const Token& token, std::string_view symbols) {
  return token.type == Tokenizer::TYPE_SYMBOL &&
         symbols.find(token.text) != std::string_view::npos;
}

// Returns the place of the token after the statement whose name's "[" is at
// `next`. Its colon and its separator are optional.
size_t SkipExtension(const std::vector<Token>& tokens, size_t next) {
  const auto skip = [&](std::string_view symbols) {
    if (IsOneOf(tokens[next], symbols)) ++next;
  };
  const auto skip_token_or_group = [&] {
    for (int depth = 0; tokens[next].type != Tokenizer::TYPE_END;) {
      if (IsOneOf(tokens[next], "[{<")) ++depth;
      if (IsOneOf(tokens[next++], "]}>")) --depth;
      if (depth <= 0) break;
    }
  };
  skip_token_or_group();
  skip(":");
  skip("-");
  do {
    skip_token_or_group();
  } while (tokens[next].type == Tokenizer::TYPE_STRING);
  skip(",;");
  return next;
}

class Scanner {
 public:
  Scanner(std::string_view text, const ProtoDescriptor* root)
      : tokens_(Tokenize(text)), root_(root) {}

  Outline Run(TextPoint stop) && {
    int latest = kNoStatement;  // The open block's last statement.
    while (Peek().type != Tokenizer::TYPE_END && StartOf(Peek()) < stop) {
      if (AtName()) {
        latest = static_cast<int>(outline_.statements.size());
        outline_.statements.push_back(ReadStatement());
        continue;
      }
      const Token& token = Take();
      if (IsOneOf(token, "{<") && TypeOfBlock(latest) != nullptr) {
        outline_.open_block = latest;
      } else if (IsOneOf(token, "}>") && outline_.open_block != kNoStatement) {
        latest = outline_.open_block;  // It goes on in `name: [{ }, { }]`.
        outline_.open_block = outline_.statements[latest].parent;
      }
    }
    for (const Token& token : tokens_)
      if (StartOf(token) <= stop) outline_.stop_token = token.text;
    return std::move(outline_);
  }

 private:
  [[nodiscard]] const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }

  const Token& Take() {
    const Token& token = Peek();
    ++next_;
    return token;
  }

  bool TakeIf(std::string_view symbols) {
    if (!IsOneOf(Peek(), symbols)) return false;
    ++next_;
    return true;
  }

  [[nodiscard]] bool AtName() const {
    return Peek(IsOneOf(Peek(), "[") ? 1 : 0).type ==
           Tokenizer::TYPE_IDENTIFIER;
  }

  [[nodiscard]] const ProtoDescriptor* TypeOfBlock(int statement) const {
    if (statement == kNoStatement) return root_;
    const Field* field = outline_.statements[statement].field;
    return field == nullptr ? nullptr : field->message_type();
  }

  Statement ReadStatement() {
    Statement statement;
    statement.line = Peek().line + 1;
    statement.parent = outline_.open_block;
    statement.scope = TypeOfBlock(statement.parent);
    ReadName(statement);
    statement.follower = Peek().text;
    if (!TakeIf(":")) return statement;
    statement.is_list = TakeIf("[");
    // Neighbouring strings are parts of one value.
    do {
      std::string value = ReadValue(statement.is_list);
      if (!value.empty()) statement.values.push_back(std::move(value));
    } while (Peek().type == Tokenizer::TYPE_STRING ||
             (statement.is_list && TakeIf(",")));
    return statement;
  }

  void ReadName(Statement& statement) {
    if (!TakeIf("[")) {
      statement.name = Take().text;
      statement.field = statement.scope->FindFieldByName(statement.name);
      return;
    }
    std::string name = Take().text;
    while (TakeIf(".")) name += "." + Take().text;
    TakeIf("]");
    statement.name = "[" + name + "]";
    statement.field = root_->file()->pool()->FindExtensionByPrintableName(
        statement.scope, name);
  }

  // One string, or what a person would see as one word: `-1`, `10k`, `0,5`,
  // `data/train.bin`. Empty if no value follows.
  std::string ReadValue(bool in_list) {
    if (Peek().type == Tokenizer::TYPE_STRING) return Take().text;
    std::string word;
    while (Peek().type != Tokenizer::TYPE_END &&
           Peek().type != Tokenizer::TYPE_STRING &&
           !IsOneOf(Peek(), "{}<>[]:;")) {
      const bool number_follows = Peek(1).type == Tokenizer::TYPE_INTEGER ||
                                  Peek(1).type == Tokenizer::TYPE_FLOAT;
      if (Peek().text == "," && (in_list || !number_follows)) break;
      const Token& token = Take();
      word += token.text;
      const bool touches =
          StartOf(Peek()) == TextPoint(token.line, token.end_column);
      if (!touches && word != "-" && token.text != ",") break;
    }
    return IsOneOf(Peek(), ":") ? "" : word;  // It was the next field's name.
  }

  const std::vector<Token> tokens_;
  const ProtoDescriptor* root_;
  size_t next_ = 0;
  Outline outline_;
};

}  // namespace

Outline MakeOutline(std::string_view text, const ProtoDescriptor* root,
                    TextPoint stop) {
  return Scanner(text, root).Run(stop);
}

std::string BlankExtensions(std::string text) {
  // Without tabs, a column is a number of bytes.
  std::replace(text.begin(), text.end(), '\t', ' ');
  std::vector<size_t> line_starts{0};
  for (size_t i = 0; i < text.size(); ++i)
    if (text[i] == '\n') line_starts.push_back(i + 1);

  const std::vector<Token> tokens = Tokenize(text);
  for (size_t i = 0; tokens[i].type != Tokenizer::TYPE_END;) {
    // After a colon, a bracket opens a list.
    if (!IsOneOf(tokens[i], "[") || (i > 0 && IsOneOf(tokens[i - 1], ":")) ||
        tokens[i + 1].type != Tokenizer::TYPE_IDENTIFIER) {
      ++i;
      continue;
    }
    for (const size_t end = SkipExtension(tokens, i); i < end; ++i) {
      const size_t size = tokens[i].text.size();
      text.replace(line_starts[tokens[i].line] + tokens[i].column, size, size,
                   ' ');
    }
  }
  return text;
}

}  // namespace singa
