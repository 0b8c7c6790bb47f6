#include "data/arrays/npy_header.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

struct NumberType {
  std::string_view code;  // NumPy's kind and size.
  Element little;
  Element big;
};

constexpr std::array kNumberTypes{
    NumberType{"b1", Element::kUint8, Element::kUint8},
    NumberType{"u1", Element::kUint8, Element::kUint8},
    NumberType{"u2", Element::kUint16, Element::kBigUint16},
    NumberType{"u4", Element::kUint32, Element::kBigUint32},
    NumberType{"u8", Element::kUint64, Element::kBigUint64},
    NumberType{"i1", Element::kInt8, Element::kInt8},
    NumberType{"i2", Element::kInt16, Element::kBigInt16},
    NumberType{"i4", Element::kInt32, Element::kBigInt32},
    NumberType{"i8", Element::kInt64, Element::kBigInt64},
    NumberType{"f2", Element::kHalf, Element::kBigHalf},
    NumberType{"f4", Element::kFloat, Element::kBigFloat},
    NumberType{"f8", Element::kDouble, Element::kBigDouble},
};

// Takes the parts of a Python literal from the front of a text.
class Literal {
 public:
  Literal(std::string_view path, std::string_view text)
      : path_(path), rest_(text) {}

  bool TakeIf(std::string_view word) {
    SkipBlanks();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void Take(std::string_view word) {
    if (!TakeIf(word)) throw Damaged();
  }

  std::string_view TakeString() {
    const char quote = TakeIf("\"") ? '"' : '\'';
    if (quote == '\'') Take("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    if (text.size() == rest_.size()) throw Damaged();
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  bool TakeBool() {
    if (TakeIf("True")) return true;
    Take("False");
    return false;
  }

  int64_t TakeSize() {
    SkipBlanks();
    int64_t size = -1;
    const char* end =
        std::from_chars(rest_.data(), rest_.data() + rest_.size(), size).ptr;
    if (size < 0) throw Damaged();
    rest_.remove_prefix(end - rest_.data());
    TakeIf("L");  // Python 2's suffix for a long.
    return size;
  }

  // Calls `take_item` on each item between two brackets.
  void TakeItems(std::string_view open, std::string_view close,
                 const auto& take_item) {
    Take(open);
    while (!TakeIf(close)) {
      take_item();
      if (!TakeIf(",")) return Take(close);
    }
  }

  [[nodiscard]] InputError Damaged() const {
    return InputError{fmt::format(
        "{}: the .npy header is damaged or cut off; write the file again with "
        "numpy.save",
        path_)};
  }

 private:
  void SkipBlanks() {
    while (rest_.starts_with(' ') || rest_.starts_with('\n'))
      rest_.remove_prefix(1);
  }

  std::string_view path_;
  std::string_view rest_;
};

InputError WrongType(std::string_view path, std::string_view held) {
  return InputError{fmt::format(
      "{} holds {}, but only integers, floats of up to 64 bits and, as labels, "
      "strings can be read; save array.astype(numpy.float32), or for class "
      "names array.astype(str)",
      path, held)};
}

// Sets the element type from `text`, a NumPy type such as "<f4".
void SetType(const std::string& path, std::string_view text,
             NpyHeader& header) {
  const bool big = text.starts_with('>');
  const std::string_view code =
      text.substr(std::min(text.find_first_not_of("<>|="), text.size()));
  if (code.starts_with('O')) throw WrongType(path, "pickled Python objects");
  if (code.starts_with('U') || code.starts_with('S')) {
    header.letters = Literal(path, code.substr(1)).TakeSize();
    header.type = code[0] == 'S' ? Element::kUint8
                  : big          ? Element::kBigUint32
                                 : Element::kUint32;
    return;
  }
  const auto* type =
      std::find_if(kNumberTypes.begin(), kNumberTypes.end(),
                   [&](const NumberType& each) { return each.code == code; });
  if (type == kNumberTypes.end())
    throw WrongType(path, fmt::format("values of type {}", text.substr(0, 20)));
  header.type = big ? type->big : type->little;
}

void SetSizes(const std::string& path, const Shape& sizes, NpyHeader& header) {
  constexpr int64_t kMaxFileValues = int64_t{1} << 56;  // Offsets fit int64_t.
  header.records = sizes.empty() ? 0 : sizes[0];
  header.shape =
      sizes.size() > 1 ? Shape(sizes.begin() + 1, sizes.end()) : Shape{1};
  const int64_t values =
      CountValues({CountValues(header.shape), header.letters.value_or(1)});
  if (header.records > 0 && values > 0 && values <= kMaxTensorValues &&
      CountValues({header.records, values}) <= kMaxFileValues) {
    return;
  }
  throw InputError(fmt::format(
      "{} holds an array of shape {}, but its first dimension must count at "
      "least one record, of 1 to {} values; save the samples stacked in one "
      "array",
      path, ShapeText(sizes), kMaxTensorValues));
}

// Returns the dictionary's text, and sets `offset` to what follows it.
std::string_view FindDictionary(const std::string& path, std::string_view head,
                                int64_t& offset) {
  constexpr size_t kVersionAt = 6;
  constexpr size_t kLengthAt = 8;
  uint32_t length = 0;
  if (head.size() < kLengthAt + sizeof(length)) return {};
  const int version = static_cast<unsigned char>(head[kVersionAt]);
  if (version < 1 || version > 3) {
    throw InputError(fmt::format(
        "{} has version {} of the .npy format, but only 1 to 3 can be read; "
        "write it again with numpy.save",
        path, version));
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  std::memcpy(&length, &head[kLengthAt], length_bytes);
  offset = static_cast<int64_t>(kLengthAt + length_bytes + length);
  return head.substr(kLengthAt + length_bytes, length);
}

}  // namespace

NpyHeader NpyHeader::Parse(const std::string& path, std::string_view head) {
  if (GuessFileKind(head) != FileKind::kNpy)
    throw WrongFormat(path, head, "a .npy file");
  NpyHeader header;
  Literal literal(path, FindDictionary(path, head, header.offset));
  std::optional<std::string_view> type;
  std::optional<bool> fortran_order;
  std::optional<Shape> sizes;
  literal.TakeItems("{", "}", [&] {
    const std::string_view key = literal.TakeString();
    literal.Take(":");
    if (key == "descr") {
      if (literal.TakeIf("[")) throw WrongType(path, "records of named fields");
      type = literal.TakeString();
    } else if (key == "fortran_order") {
      fortran_order = literal.TakeBool();
    } else if (key == "shape") {
      Shape& list = sizes.emplace();
      literal.TakeItems("(", ")", [&] { list.push_back(literal.TakeSize()); });
    } else {
      throw literal.Damaged();
    }
  });
  if (!type || !fortran_order || !sizes) throw literal.Damaged();
  header.fortran_order = *fortran_order;
  SetType(path, *type, header);
  SetSizes(path, *sizes, header);
  return header;
}

}  // namespace singa
