#include "data/kaldi/ark_objects.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "base/shape.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

constexpr std::string_view kNotFeatures =
    "it holds whole numbers, like an alignment, but `path` needs matrices of "
    "features in brackets or in binary; alignments belong in `label_path`, so "
    "swap the two";
constexpr std::string_view kNotAlignment =
    "it holds a matrix, like features, but `label_path` needs alignments; "
    "features belong in `path`, so swap the two";

// Each integer of a binary object comes after a byte that gives its size.
constexpr int kIntegerMark = sizeof(int32_t);

int32_t ReadInteger(ArkFile& file) {
  if (file.Value<char>() != kIntegerMark) {
    throw file.Error(fmt::format(
        "byte {} does not start a 32-bit integer; copy or write the file again",
        file.offset()));
  }
  return file.Value<int32_t>();
}

// Reads a type token, such as "FM" or "CM2".
std::string ReadType(ArkFile& file) {
  constexpr size_t kLongest = 16;
  std::string type;
  for (char letter = file.Value<char>();
       letter != ' ' && type.size() < kLongest; letter = file.Value<char>()) {
    type += letter;
  }
  return type;
}

bool IsPlainType(std::string_view type) { return type == "FM" || type == "DM"; }
bool IsCompressedType(std::string_view type) {
  return type == "CM" || type == "CM2" || type == "CM3";
}

// A line of an .scp has a key, and then a file, a place in one, or a command.
void RefuseScript(ArkFile& file, std::string_view word) {
  if (word.find_first_of(":/") == std::string_view::npos &&
      !file.stream().path().ends_with(".scp")) {
    return;
  }
  throw file.Error(fmt::format(
      "it only points at {}, as an .scp does; name the archives themselves, or "
      "make one with copy-feats or copy-int-vector scp:LIST ark:FILE",
      QuoteText(word)));
}

FeatureMatrix WithSizes(const ArkFile& file, int64_t frames,
                        int64_t dimension) {
  if (frames < 0 || dimension < (frames > 0 ? 1 : 0) ||
      frames * dimension > kMaxTensorValues) {
    throw file.Error(fmt::format(
        "its header gives {} frames of {} values, which is damaged; copy or "
        "write the file again",
        frames, dimension));
  }
  FeatureMatrix matrix;
  matrix.frames = frames;
  matrix.dimension = dimension;
  return matrix;
}

template <typename T>
T Load(std::string_view bytes, int64_t index) {
  T value{};
  std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
  return value;
}

// Sets each value to value_at(frame, column).
void Fill(const ArkFile& file, FeatureMatrix& matrix, const auto& value_at) {
  matrix.values.resize(matrix.frames * matrix.dimension);
  float* next = matrix.values.data();
  for (int64_t frame = 0; frame < matrix.frames; ++frame) {
    for (int64_t column = 0; column < matrix.dimension; ++column) {
      const auto value = value_at(frame, column);
      if (!(std::abs(value) <= std::numeric_limits<float>::max())) {
        throw file.Error(fmt::format(
            "value {} of frame {} is {}, which is not a finite 32-bit number; "
            "compute the features again, or remove the utterance",
            column + 1, frame + 1, value));
      }
      *next++ = static_cast<float>(value);
    }
  }
}

// Reads a T for each value, frame after frame, and decodes it.
template <typename T>
void FillFromRows(ArkFile& file, FeatureMatrix& matrix, const auto& decode) {
  const int64_t dimension = matrix.dimension;
  const std::string_view bytes =
      file.Bytes(matrix.frames * dimension * int64_t{sizeof(T)});
  Fill(file, matrix, [&](int64_t frame, int64_t column) {
    return decode(Load<T>(bytes, frame * dimension + column));
  });
}

FeatureMatrix ReadPlain(ArkFile& file, std::string_view type) {
  const int32_t frames = ReadInteger(file);
  FeatureMatrix matrix = WithSizes(file, frames, ReadInteger(file));
  const auto as_it_is = [](auto value) { return value; };
  if (type == "FM") {
    matrix.offset = file.offset();
    FillFromRows<float>(file, matrix, as_it_is);
  } else {
    FillFromRows<double>(file, matrix, as_it_is);
  }
  return matrix;
}

// Decodes the codes of an unsigned type, which lie evenly over a matrix's
// range.
struct Scale {
  template <typename Code>
  float operator()(Code code) const {
    return least + range / std::numeric_limits<Code>::max() * code;
  }

  float least;
  float range;
};

// A column's 0th, 25th, 75th and 100th percentile, which have the codes 0, 64,
// 192 and 255. Other codes lie evenly between them.
using Percentiles = std::array<float, 4>;

float Interpolate(const Percentiles& at, int code) {
  constexpr std::array kCodes{0, 64, 192, 255};
  const int i = (code > kCodes[1] ? 1 : 0) + (code > kCodes[2] ? 1 : 0);
  return at[i] +
         (at[i + 1] - at[i]) * (code - kCodes[i]) / (kCodes[i + 1] - kCodes[i]);
}

// Reads the percentiles of every column, then a byte per value, column after
// column.
void FillFromColumns(ArkFile& file, FeatureMatrix& matrix, Scale scale) {
  std::vector<Percentiles> columns;
  while (std::ssize(columns) < matrix.dimension) {
    for (float& percentile : columns.emplace_back())
      percentile = scale(file.Value<uint16_t>());
  }
  const int64_t frames = matrix.frames;
  const std::string_view codes = file.Bytes(frames * matrix.dimension);
  Fill(file, matrix, [&](int64_t frame, int64_t column) {
    return Interpolate(columns[column],
                       Load<uint8_t>(codes, column * frames + frame));
  });
}

FeatureMatrix ReadCompressed(ArkFile& file, std::string_view type) {
  const auto scale = file.Value<Scale>();
  const auto frames = file.Value<int32_t>();
  FeatureMatrix matrix = WithSizes(file, frames, file.Value<int32_t>());
  if (type == "CM") {
    FillFromColumns(file, matrix, scale);
  } else if (type == "CM2") {
    FillFromRows<uint16_t>(file, matrix, scale);
  } else {
    FillFromRows<uint8_t>(file, matrix, scale);
  }
  return matrix;
}

// Reads a text matrix: a frame on each line, between brackets.
FeatureMatrix ReadTextMatrix(ArkFile& file) {
  std::string_view word = file.Word();
  if (word == ArkFile::kLineEnd) word = file.Word();
  if (word == ArkFile::kFileEnd) throw file.CutOff();
  if (word != "[") {
    if (ParseCsvLabel(word)) throw file.Error(kNotFeatures);
    RefuseScript(file, word);
    throw file.Error(fmt::format(
        "{} stands where a matrix must start with \"[\"; write the features "
        "with copy-feats, or correct `backend`",
        QuoteText(word)));
  }
  FeatureMatrix matrix;
  int64_t columns = 0;
  do {
    word = file.Word();
    if (word == ArkFile::kFileEnd) throw file.CutOff();
    if (word != ArkFile::kLineEnd && word != "]") {
      const std::optional<float> value = ParseCsvValue(word);
      ++columns;
      if (!value) {
        throw file.Error(fmt::format(
            "value {} of frame {} is {}, which is not a finite 32-bit number; "
            "write numbers such as -1.5 between blanks, and \"]\" after the "
            "last",
            columns, matrix.frames + 1, QuoteText(word)));
      }
      matrix.values.push_back(*value);
    } else if (columns > 0) {
      if (++matrix.frames == 1) matrix.dimension = columns;
      if (columns != matrix.dimension) {
        throw file.Error(fmt::format(
            "frame {} has {} values, but frame 1 has {}; write each frame "
            "whole, on a line of its own",
            matrix.frames, columns, matrix.dimension));
      }
      columns = 0;
    }
  } while (word != "]");
  return matrix;
}

// Reads a text alignment: the rest of the line, which some writers put between
// brackets.
std::vector<int32_t> ReadTextAlignment(ArkFile& file) {
  std::vector<int32_t> labels;
  std::string_view word = file.Word();
  const bool bracketed = word == "[";
  if (bracketed) word = file.Word();
  for (; word != ArkFile::kLineEnd && word != ArkFile::kFileEnd;
       word = file.Word()) {
    if (bracketed && word == "]") {
      if (file.Word() != "[") return labels;
      throw file.Error(
          "it holds posteriors, but `label_path` needs one label per frame; "
          "use the output of ali-to-pdf, without ali-to-post");
    }
    const std::optional<int32_t> label = ParseCsvLabel(word);
    if (!label) {
      if (labels.empty()) RefuseScript(file, word);
      throw file.Error(fmt::format(
          "the label of frame {} is {}; an alignment is a key and then whole "
          "numbers between blanks, as ali-to-pdf writes it",
          labels.size() + 1, QuoteText(word)));
    }
    labels.push_back(*label);
  }
  if (!bracketed) return labels;
  throw word == ArkFile::kFileEnd ? file.CutOff() : file.Error(kNotAlignment);
}

}  // namespace

FeatureMatrix ReadFeatureMatrix(ArkFile& file) {
  if (!file.binary()) return ReadTextMatrix(file);
  if (file.Peek() == kIntegerMark) throw file.Error(kNotFeatures);
  const std::string type = ReadType(file);
  if (IsPlainType(type)) return ReadPlain(file, type);
  if (IsCompressedType(type)) return ReadCompressed(file, type);
  throw file.Error(fmt::format(
      "its type is {}, but `path` needs a matrix (FM, DM, CM, CM2 or CM3); "
      "name an archive of features, as copy-feats writes it",
      QuoteText(type)));
}

std::vector<int32_t> ReadAlignment(ArkFile& file) {
  if (!file.binary()) return ReadTextAlignment(file);
  if (file.Peek() != kIntegerMark) {
    const std::string type = ReadType(file);
    if (IsPlainType(type) || IsCompressedType(type))
      throw file.Error(kNotAlignment);
    throw file.Error(fmt::format(
        "its type is {}, but `label_path` needs a vector of 32-bit integers; "
        "name an archive of alignments, as ali-to-pdf writes it",
        QuoteText(type)));
  }
  const int64_t frames = WithSizes(file, ReadInteger(file), 1).frames;
  std::vector<int32_t> labels;
  while (std::ssize(labels) < frames) labels.push_back(ReadInteger(file));
  return labels;
}

}  // namespace singa
