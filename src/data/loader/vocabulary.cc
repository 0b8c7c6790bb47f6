#include "data/loader/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/io/byte_stream.h"
#include "data/io/file_kind.h"
#include "data/loader/data_loader.h"
#include "data/loader/text_file.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr std::string_view kContents =
    "write each byte of the text in it once, with nothing between them";

unsigned char CodeOf(char byte) { return static_cast<unsigned char>(byte); }

// Editors add a line end. Its bytes are entries unless they are repeats, since
// the text may need them.
std::string_view WithoutAddedLineEnd(std::string_view bytes) {
  while ((bytes.ends_with('\n') || bytes.ends_with('\r')) &&
         bytes.find(bytes.back()) + 1 < bytes.size()) {
    bytes.remove_suffix(1);
  }
  return bytes;
}

std::string_view WhyRepeated(std::string_view bytes, char byte) {
  if (GuessFileKind(bytes) == FileKind::kUtf16)
    return ". The file is UTF-16, so save it as UTF-8 first";
  if (CodeOf(byte) > 0x7f) {
    return ". Characters that are not ASCII share bytes, which count one by "
           "one";
  }
  return "";
}

// The options that decide the vocabulary of `conf`: its own, or those of a text
// in training, by preference the one of the same layer name.
const CharRNNProto& DecidingConf(const Job& job, const CharRNNProto& conf) {
  if (!conf.vocab_path().empty()) return conf;
  const auto& layers = job.proto().neuralnet().layer();
  const auto owner = std::find_if(
      layers.begin(), layers.end(),
      [&](const LayerProto& layer) { return &layer.char_rnn_conf() == &conf; });
  const CharRNNProto* trained = nullptr;
  for (const LayerProto& layer : layers) {
    if (!IsLoaderLayer(layer) || layer.type() != kCharRNN ||
        !InPhase(layer, kTrain))
      continue;
    if (trained == nullptr ||
        (owner != layers.end() && owner->name() == layer.name())) {
      trained = &layer.char_rnn_conf();
    }
  }
  return trained != nullptr ? *trained : conf;
}

}  // namespace

Vocabulary Vocabulary::Load(const std::string& path) {
  // The head is so much longer than any vocabulary that a file which goes on
  // beyond it repeats a byte within it.
  const ByteStream stream(path, kContents);
  std::string_view bytes = stream.head();
  if (bytes.starts_with(kByteOrderMark))
    bytes.remove_prefix(kByteOrderMark.size());
  bytes = WithoutAddedLineEnd(bytes);
  if (bytes.empty())
    throw InputError(fmt::format("{} is empty; {}", path, kContents));
  for (size_t i = 0; i < bytes.size(); ++i) {
    const size_t first = bytes.find(bytes[i]);
    if (first == i) continue;
    throw InputError(fmt::format(
        "{} has {} twice, at positions {} and {}; {}, or remove vocab_path to "
        "use the text's own bytes{}",
        path, ByteText(bytes[i]), first + 1, i + 1, kContents,
        WhyRepeated(bytes, bytes[i])));
  }
  return {std::string(bytes), "the vocabulary " + path,
          "add it to the end of that file and train again"};
}

Vocabulary Vocabulary::OfText(const TextFile& text) {
  std::string bytes;
  for (const TextFile::Occurrence& first : text.alphabet()) bytes += first.byte;
  std::sort(bytes.begin(), bytes.end(),
            [](char a, char b) { return CodeOf(a) < CodeOf(b); });
  return {std::move(bytes), "the vocabulary of " + text.path(),
          "train with a vocab_path whose file has it"};
}

Vocabulary Vocabulary::Of(const Job& job, const CharRNNProto& conf,
                          const InputMetadata* model,
                          const TextFile* own_text) {
  if (model != nullptr && !model->recipe.vocabulary.empty()) {
    const std::vector<uint8_t>& bytes = model->recipe.vocabulary;
    return {{bytes.begin(), bytes.end()},
            "the vocabulary of the model",
            "start a new run whose training text or vocab_path has it"};
  }
  const CharRNNProto& deciding = DecidingConf(job, conf);
  if (!deciding.vocab_path().empty()) {
    try {
      return Load(deciding.vocab_path());
    } catch (const InputError& error) {
      throw job.Error(deciding, "vocab_path", error.what());
    }
  }
  if (deciding.path().empty()) {
    throw job.Error(deciding, "",
                    "char_rnn_conf needs the characters that the model was "
                    "trained on; write their file in `vocab_path`, or the "
                    "training text in `path`");
  }
  if (own_text != nullptr && own_text->path() == deciding.path())
    return OfText(*own_text);
  return OfText(TextFile::Open(job, deciding, DataLoader::kMemoryLimit));
}

Vocabulary Vocabulary::With(const TextFile& text) const {
  std::string bytes = bytes_;
  for (const char byte : OfText(text).bytes_) {
    if (!IndexOf(byte)) bytes += byte;
  }
  return {std::move(bytes), name_, remedy_};
}

Vocabulary::Vocabulary(std::string bytes, std::string name, std::string remedy)
    : bytes_(std::move(bytes)),
      name_(std::move(name)),
      remedy_(std::move(remedy)) {
  for (int i = 0; i < size(); ++i)
    indices_[CodeOf(bytes_[i])] = static_cast<uint8_t>(i);
}

std::optional<int32_t> Vocabulary::IndexOf(char byte) const {
  return indices_[CodeOf(byte)];
}

std::vector<int32_t> Vocabulary::Encode(std::string_view text,
                                        std::string_view text_name) const {
  std::vector<int32_t> indices;
  indices.reserve(text.size());
  int64_t line = 1;
  for (const char byte : text) {
    const std::optional<int32_t> index = IndexOf(byte);
    if (!index) throw Lacks(byte, text_name, line);
    indices.push_back(*index);
    if (byte == '\n') ++line;
  }
  return indices;
}

void Vocabulary::CheckCovers(const TextFile& text) const {
  for (const TextFile::Occurrence& first : text.alphabet()) {
    if (!IndexOf(first.byte)) throw Lacks(first.byte, text.path(), first.line);
  }
}

InputError Vocabulary::Lacks(char byte, std::string_view text_name,
                             int64_t line) const {
  return InputError{fmt::format(
      "{}, line {}: {} is not in {}; {}, or {}", text_name, line,
      ByteText(byte), name_,
      byte == '\r' ? "change the CRLF line ends to LF" : "remove it", remedy_)};
}

}  // namespace singa
