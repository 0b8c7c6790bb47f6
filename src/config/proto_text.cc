#include "config/proto_text.h"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/input_file.h"
#include "base/text.h"
#include "config/mistakes.h"
#include "config/outline.h"
#include "config/parse_error.h"

namespace singa {
namespace {

using google::protobuf::TextFormat;

// Drops a byte-order mark. A lone CR ends a line too: otherwise a comment
// would silently swallow the rest of the file.
std::string PlainText(std::string_view text, const std::string& source_name) {
  if (text.find('\0') != std::string_view::npos) {
    throw InputError(fmt::format(
        "{}: this is a binary or UTF-16 file, but must be plain text. Name "
        "the right file, or save it as UTF-8.",
        source_name));
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());
  std::string plain(text);
  for (size_t i = 0; i < plain.size(); ++i)
    if (plain[i] == '\r' && plain[i + 1] != '\n') plain[i] = '\n';
  return plain;
}

std::vector<std::string> PlacesOf(const Field* field,
                                  const TextFormat::ParseInfoTree& tree,
                                  const std::string& source_name) {
  std::vector<std::string> places;
  for (int i = 0; i == 0 || field->is_repeated(); ++i) {
    const int line =
        tree.GetLocation(field, field->is_repeated() ? i : -1).line;
    if (line < 0) break;
    places.push_back(fmt::format("{}:{}", source_name, line + 1));
  }
  return places;
}

void RecordPositions(const ProtoMessage& message,
                     const TextFormat::ParseInfoTree& tree,
                     Positions& positions) {
  for (const Field* field : AllFields(message)) {
    positions.Set(message, WrittenName(field),
                  PlacesOf(field, tree, positions.source_name()));
    if (field->message_type() == nullptr) continue;
    for (int i = 0; i < CountOf(message, field); ++i) {
      const ProtoMessage& child = ChildOf(message, field, i);
      positions.Set(child, "",
                    {positions.Where(message, WrittenName(field), i)});
      RecordPositions(
          child, *tree.GetTreeForNested(field, field->is_repeated() ? i : -1),
          positions);
    }
  }
}

}  // namespace

std::string ReadTextFile(const std::string& path) {
  const InputFile file(path);
  if (file.size() > kMaxTextBytes) {
    throw InputError(fmt::format(
        "{}: the file holds {}, but the limit for a configuration is {}. "
        "Check that it is the right file.",
        path, BytesText(file.size()), BytesText(kMaxTextBytes)));
  }
  std::string text(file.size(), '\0');
  file.ReadAt(0, std::as_writable_bytes(std::span(text)));
  return text;
}

Positions ParseProtoText(std::string_view text, const std::string& source_name,
                         ProtoMessage& message) {
  const std::string plain = PlainText(text, source_name);
  FirstParseError error;
  TextFormat::ParseInfoTree tree;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  parser.AllowPartialMessage(true);
  parser.SetRecursionLimit(kMaxNesting);
  parser.ParseFromString(plain, &message);  // Reports failure to `error`.
  if (const auto mistake = FindMistake(plain, message.GetDescriptor(), error)) {
    throw InputError(
        fmt::format("{}:{}: {}", source_name, mistake->line, mistake->problem));
  }
  Positions positions(source_name);
  RecordPositions(message, tree, positions);
  return positions;
}

std::string WithoutExtensions(std::string_view text,
                              const std::string& source_name) {
  return BlankExtensions(PlainText(text, source_name));
}

}  // namespace singa
