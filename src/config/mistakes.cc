#include "config/mistakes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "config/outline.h"
#include "config/value_mistakes.h"

namespace singa {
namespace {

// The blocks, at any depth in a `type`, that have a field called `name`.
std::vector<std::string> BlocksWithField(const ProtoDescriptor* type,
                                         const std::string& name) {
  std::vector<std::string> blocks;
  std::set<const ProtoDescriptor*> seen{type};
  std::vector<const ProtoDescriptor*> queue{type};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (int i = 0; i < queue[next]->field_count(); ++i) {
      const Field* field = queue[next]->field(i);
      const ProtoDescriptor* inner = field->message_type();
      if (inner == nullptr || !seen.insert(inner).second) continue;
      queue.push_back(inner);
      if (inner->FindFieldByName(name) != nullptr)
        blocks.push_back(field->name() + " { }");
    }
  }
  return blocks;
}

// Says where a field of the same name goes, looking ever farther outwards.
std::string ExplainMisplaced(const Outline& outline, const Statement& stray) {
  for (const Statement* at = &stray;;) {
    const auto blocks = BlocksWithField(at->scope, stray.name);
    if (!blocks.empty())
      return fmt::format(" It belongs in {}.", fmt::join(blocks, " or "));
    if (at->parent == kNoStatement) return "";
    at = &outline.statements[at->parent];
    if (at->scope->FindFieldByName(stray.name) != nullptr) {
      return fmt::format(
          " It belongs outside the {} {{ of line {}: move it, or add a "
          "missing }}.",
          at->name, at->line);
    }
  }
}

std::string ExplainUnknown(const Outline& outline, const Statement& unknown) {
  if (unknown.name.starts_with('[')) {
    return fmt::format(
        "{} is not an extension that this program was built with. Remove it, "
        "or run the program that defines it.",
        Excerpt(unknown.name));
  }
  std::vector<std::string> names;
  names.reserve(unknown.scope->field_count());
  for (int i = 0; i < unknown.scope->field_count(); ++i)
    names.push_back(unknown.scope->field(i)->name());
  // That a built-in block has the name says nothing about a user's.
  const bool in_extension =
      unknown.parent != kNoStatement &&
      outline.statements[unknown.parent].name.starts_with('[');
  std::string hint = in_extension ? "" : ExplainMisplaced(outline, unknown);
  if (hint.empty()) hint = Suggest(unknown.name, names);
  if (hint.empty() && !names.empty())
    hint = fmt::format(" The fields there are {}.", fmt::join(names, ", "));
  const std::string place =
      unknown.parent == kNoStatement
          ? "at the top level"
          : fmt::format("in {} {{ }}", outline.statements[unknown.parent].name);
  return fmt::format("unknown field \"{}\" {}.{}", Excerpt(unknown.name), place,
                     hint);
}

std::string ExplainRepeat(const Outline& outline, const Statement& last) {
  if (last.field->is_repeated()) return "";
  // The blocks of `name: [{ }, { }]` have one parent between them.
  if (last.parent != kNoStatement && outline.statements[last.parent].is_list)
    return "";
  const auto first = std::find_if(
      outline.statements.begin(), outline.statements.end(),
      [&last](const Statement& other) {
        return other.field == last.field && other.parent == last.parent;
      });
  if (&*first == &last) return "";
  return fmt::format("{} is given twice, here and on line {}. Keep one.",
                     last.name, first->line);
}

std::string ExplainList(const std::string& name) {
  std::string text = fmt::format("{} takes one value, not a list.", name);
  if (name == "mean_value" || name == "std_value") {
    text += fmt::format(" For a value per feature, use {}.",
                        name == "mean_value" ? "mean_file" : "std_file");
  }
  return text;
}

// What is wrong with the last statement, or "" if the fault lies after it.
std::string ExplainLastStatement(const Outline& outline) {
  const Statement& last = outline.statements.back();
  if (last.field == nullptr) return ExplainUnknown(outline, last);
  if (std::string repeat = ExplainRepeat(outline, last); !repeat.empty())
    return repeat;
  if (last.is_list && !last.field->is_repeated()) return ExplainList(last.name);
  if (last.field->message_type() != nullptr) {
    const bool opens = last.follower == "{" || last.follower == "<" ||
                       last.follower == ":" || last.follower == "[";
    if (opens && last.values.empty()) return "";
    return fmt::format("{0} is a block of fields. Write {0} {{ ... }}",
                       last.name);
  }
  if (last.follower != ":" || (last.values.empty() && !last.is_list)) {
    return fmt::format("{0} needs a colon and a value. Write {0}: VALUE",
                       last.name);
  }
  for (const std::string& value : last.values) {
    std::string problem = ExplainRefusedValue(last.field, value);
    if (!problem.empty()) return problem;
  }
  return "";
}

std::string ExplainStopToken(const Outline& outline,
                             const FirstParseError& error) {
  const std::string& token = outline.stop_token;
  if (token.empty() && outline.open_block != kNoStatement) {
    const Statement& block = outline.statements[outline.open_block];
    return fmt::format(
        "the text ends inside the {} {{ of line {}. Add the missing }}, or "
        "check that the file is whole.",
        block.name, block.line);
  }
  if (token == "}" && outline.open_block == kNoStatement)
    return "this } closes nothing. Remove it, or add the missing {.";
  if (token == "/") return "unexpected /. A comment starts with #.";
  if (token == "{" && outline.statements.empty()) {
    return "the text starts with {, like JSON. Write protobuf text, such as "
           "name: \"value\", with no braces around the whole.";
  }
  if (!token.empty() && static_cast<unsigned char>(token[0]) >= 0x80) {
    return fmt::format(
        "column {} holds a character that is not ASCII, such as a curly quote "
        "or a no-break space. Type it again in a plain text editor.",
        error.point().second + 1);
  }
  return fmt::format("syntax error at column {}: {}", error.point().second + 1,
                     Excerpt(error.message()));
}

}  // namespace

std::optional<Mistake> FindMistake(std::string_view text,
                                   const ProtoDescriptor* root,
                                   const FirstParseError& error) {
  const Outline outline = MakeOutline(text, root, error.point());
  for (const Statement& statement : outline.statements) {
    if (statement.field == nullptr) continue;
    for (const std::string& value : statement.values) {
      std::string problem = ExplainMisreadValue(statement.field, value);
      if (!problem.empty()) return Mistake{statement.line, std::move(problem)};
    }
  }
  if (!error.found()) return std::nullopt;
  if (!outline.statements.empty()) {
    std::string problem = ExplainLastStatement(outline);
    if (!problem.empty())
      return Mistake{outline.statements.back().line, std::move(problem)};
  }
  return Mistake{error.point().first + 1, ExplainStopToken(outline, error)};
}

}  // namespace singa
