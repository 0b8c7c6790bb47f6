#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "base/error.h"
#include "data/arrays/array_readers.h"
#include "data/arrays/npy_array.h"
#include "data/dataset/sample_table.h"

namespace singa {
namespace {

// Whether `shape` is like (32, 32, 3), as opposed to (3, 32, 32).
bool HasChannelsLast(const Shape& shape) {
  constexpr int64_t kMostChannels = 4;
  return shape.size() == 3 && shape[2] <= kMostChannels &&
         shape[0] > kMostChannels;
}

// The sample shape. Any `wanted` shape of as many values will do, unless it
// would scramble an image.
Shape ChooseShape(const std::string& path, const Shape& stored,
                  const Shape& wanted) {
  const int64_t values = CountValues(stored);
  if (!wanted.empty() && values != CountValues(wanted)) {
    throw InputError(fmt::format(
        "{}: each record has shape {}, so {}{}", path, ShapeText(stored),
        ShapeMismatchText(values, wanted),
        values == 1 ? " (the first dimension counts the records, and a file "
                      "of labels belongs in `label_path`)"
                    : ""));
  }
  if (stored.size() != 3 || wanted == stored)
    return wanted.empty() ? stored : wanted;
  Shape channels_first{stored[2], stored[0], stored[1]};
  const bool is_image =
      wanted.empty() ? HasChannelsLast(stored) : wanted == channels_first;
  if (!is_image) return wanted.empty() ? stored : wanted;
  if (stored[2] == 1) return channels_first;
  throw InputError(fmt::format(
      "{} has records of shape {}, with the channels last, but layers take {}; "
      "save array.transpose(0, 3, 1, 2). If they are no images, write shape: "
      "[{}, {}, {}]",
      path, ShapeText(stored), ShapeText(channels_first), stored[0], stored[1],
      stored[2]));
}

// The text of an item of a string array, which NumPy pads with zeros.
std::string TextOf(Element letter, std::span<const std::byte> bytes,
                   const std::string& path, int64_t number) {
  constexpr char32_t kLastCharacter = 0x10ffff;
  std::u32string text;
  bool valid = true;
  for (size_t at = 0; at < bytes.size(); at += ElementBytes(letter)) {
    text += static_cast<char32_t>(DecodeValue(letter, &bytes[at]));
    valid = valid && text.back() <= kLastCharacter;
  }
  text.erase(text.find_last_not_of(U'\0') + 1);
  if (text.empty() || !valid) {
    throw InputError(fmt::format(
        "{}, record {}: the class name is {}; correct or remove the record",
        path, number, valid ? "empty" : "not Unicode"));
  }
  if (letter == Element::kUint8) return {text.begin(), text.end()};
  return std::filesystem::path(text).string();  // Converts to UTF-8.
}

void AddNames(const NpyArray& array, const std::string& path,
              LabelColumn& labels) {
  array.ForEachRecord([&](int64_t number, std::span<const std::byte> bytes) {
    labels.AddNamed(TextOf(array.header.type, bytes, path, number), number,
                    [&] { return fmt::format("{}, record {}", path, number); });
  });
}

void AddClasses(const NpyArray& array, const std::string& path, bool as_names,
                LabelColumn& labels) {
  array.ForEachRecord([&](int64_t number, std::span<const std::byte> bytes) {
    const auto place = [&] {
      return fmt::format("{}, record {}", path, number);
    };
    const double value = DecodeValue(array.header.type, bytes.data());
    const std::optional<int32_t> label = AsLabel(value);
    if (!label) {
      throw InputError(fmt::format(
          "{}: the label is {}, but classes are whole numbers from 0; correct "
          "it, or for regression write label_type: kRealValue",
          place(), value));
    }
    if (as_names) {
      labels.AddNamed(std::to_string(*label), number, place);
    } else {
      labels.Add(*label, number);
    }
  });
}

void AddTargets(const NpyArray& array, const std::string& path,
                LabelColumn& labels) {
  labels.targets = CountValues(array.header.shape);
  std::vector<float> targets(labels.targets);
  array.ForEachRecord([&](int64_t number, std::span<const std::byte> bytes) {
    CheckFinite(array.header.type, bytes, path, number);
    DecodeValues(array.header.type, bytes.data(), targets);
    labels.AddTargets(targets);
  });
}

LabelColumn ReadNpyLabels(const ReadOptions& options, int64_t records) {
  LabelColumn labels(options.memory_limit);
  const std::string& path = options.label_path;
  if (path.empty()) return labels;
  const NpyArray array = NpyArray::Load(path, options.memory_limit);
  const NpyHeader& header = array.header;
  if (header.records != records) {
    throw InputError(fmt::format(
        "{} has {} labels, but {} has {} records; give the `label_path` that "
        "belongs to this `path`",
        path, header.records, options.path, records));
  }
  if (options.label_kind == LabelKind::kRealValue && !header.letters) {
    AddTargets(array, path, labels);
  } else if (CountValues(header.shape) != 1) {
    throw InputError(fmt::format(
        "{} has labels of shape {}, but a record has one class; for one-hot "
        "rows save array.argmax(axis=1), for regression write label_type: "
        "kRealValue, or else swap `path` and `label_path`",
        path, ShapeText(header.shape)));
  } else if (header.letters) {
    AddNames(array, path, labels);
  } else {
    AddClasses(array, path, options.label_kind == LabelKind::kClassName,
               labels);
  }
  return labels;
}

}  // namespace

std::unique_ptr<DataSet> ReadNpy(const ReadOptions& options) {
  const std::string& path = options.path;
  NpyArray array = NpyArray::Load(path, options.memory_limit);
  const NpyHeader& header = array.header;
  if (header.letters) {
    throw InputError(fmt::format(
        "{} holds strings, but samples are numbers; save "
        "array.astype(numpy.float32), or name class names in `label_path`",
        path));
  }
  LabelColumn labels = ReadNpyLabels(options, header.records);
  const Shape shape = ChooseShape(path, header.shape, options.shape);
  if (!IsInteger(header.type)) {
    array.ForEachRecord([&](int64_t number, std::span<const std::byte> bytes) {
      CheckFinite(header.type, bytes, path, number);
    });
  }
  return MakeSampleTable({.type = header.type,
                          .samples = header.records,
                          .shape = shape,
                          .offset = header.offset,
                          .stride = header.record_bytes()},
                         std::move(array.bytes), std::move(labels),
                         options.label_path, "record");
}

}  // namespace singa
