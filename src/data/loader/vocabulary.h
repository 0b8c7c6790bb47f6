// The numbering of the bytes that a character model reads and writes.

#ifndef SINGA_DATA_LOADER_VOCABULARY_H_
#define SINGA_DATA_LOADER_VOCABULARY_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/job.h"

namespace singa {

struct InputMetadata;
class TextFile;

class Vocabulary {
 public:
  // A byte's index is its position in the file. Throws InputError.
  static Vocabulary Load(const std::string& path);
  // The distinct bytes of `text`, in increasing order.
  static Vocabulary OfText(const TextFile& text);
  // The vocabulary of `conf`, a part of `job`: that of `model` if there is one,
  // else its vocab_path, or else the bytes of its text. Outside the training
  // net, a `conf` without vocab_path follows that net's kCharRNN layer, so that
  // an index means what it did in training. `own_text`, if given, saves reading
  // conf.path() again. Throws InputError.
  static Vocabulary Of(const Job& job, const CharRNNProto& conf,
                       const InputMetadata* model = nullptr,
                       const TextFile* own_text = nullptr);

  // This vocabulary, and after it the bytes of `text` that it lacks.
  [[nodiscard]] Vocabulary With(const TextFile& text) const;

  // The number of entries, from 1 to 256.
  [[nodiscard]] int size() const { return static_cast<int>(bytes_.size()); }
  [[nodiscard]] std::optional<int32_t> IndexOf(char byte) const;
  // Needs 0 <= index < size().
  [[nodiscard]] char ByteAt(int32_t index) const { return bytes_.at(index); }
  // Such as "the vocabulary v.txt" or "the vocabulary of text.txt".
  [[nodiscard]] const std::string& name() const { return name_; }

  // The index of each byte. Throws InputError for one that has none, calling
  // the text `text_name`, such as "the prompt".
  [[nodiscard]] std::vector<int32_t> Encode(std::string_view text,
                                            std::string_view text_name) const;
  // Throws as Encode does unless every byte of `text` has an index.
  void CheckCovers(const TextFile& text) const;

 private:
  Vocabulary(std::string bytes, std::string name, std::string remedy);

  [[nodiscard]] InputError Lacks(char byte, std::string_view text_name,
                                 int64_t line) const;

  std::string bytes_;
  std::array<std::optional<uint8_t>, 256> indices_;
  std::string name_;
  std::string remedy_;  // How to give a byte an index.
};

}  // namespace singa

#endif  // SINGA_DATA_LOADER_VOCABULARY_H_
