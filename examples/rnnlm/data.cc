// Reads a kvfile of WordRecords, and serves it in windows.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string_view>
#include <utility>

#include "layers.h"
#include "rnnlm.pb.h"

namespace rnnlm {
namespace {

using std::to_string;

std::string ReadFile(const std::string& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) {
    throw std::runtime_error("cannot read " + path + " (" + error.message() +
                             "). Make it with create_data.py, or correct "
                             "`path`, which starts at the current folder.");
  }
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary)
           .read(contents.data(), std::ssize(contents)))
    throw std::runtime_error("cannot read " + path +
                             ". Check its permissions.");
  return contents;
}

// A key or a value, which follows its length in 8 little-endian bytes.
std::string_view TakePart(std::string_view& rest) {
  constexpr const char* kDamaged =
      "the file is cut off, or no kvfile. Make it with create_data.py.";
  uint64_t length = 0;
  Require(rest.size() >= sizeof length, kDamaged);
  rest.copy(reinterpret_cast<char*>(&length), sizeof length);
  rest.remove_prefix(sizeof length);
  Require(length <= rest.size(), kDamaged);
  const std::string_view part = rest.substr(0, length);
  rest.remove_prefix(length);
  return part;
}

Word TakeWord(std::string_view& rest) {
  TakePart(rest);
  WordRecord record;
  Require(record.ParseFromString(std::string(TakePart(rest))) &&
              record.has_class_end(),
          "it is no WordRecord. Make the file with create_data.py.");
  return {record.word_index(), record.class_index(), record.class_start(),
          record.class_end()};
}

std::vector<Word> ReadWords(const std::string& path, int vocab_size,
                            int nclass) {
  const std::string contents = ReadFile(path);
  if (contents.empty())
    throw std::runtime_error(path + " is empty. Make it with create_data.py.");
  std::vector<Word> words;
  std::map<int, std::pair<int, int>> classes;
  try {
    for (std::string_view rest = contents; !rest.empty();) {
      const Word word = TakeWord(rest);
      CheckWord(word, vocab_size, nclass);
      const std::pair range(word.class_start, word.class_end);
      Require(
          classes.try_emplace(word.class_index, range).first->second == range,
          "its class has other words in an earlier record. Make the whole "
          "file with one run of create_data.py.");
      words.push_back(word);
    }
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(path + ", record " + to_string(words.size() + 1) +
                             ": " + error.what());
  }
  return words;
}

// The smallest vocab_size and nclass among the layers that read the data layer.
// Sizes that are not above 0 are for their own layers to refuse.
std::pair<int, int> SizesOfReaders(const singa::LayerContext& context) {
  int vocab_size = kMostWords;
  int nclass = kMostWords;
  const auto lower = [](int& size, int limit) {
    if (limit > 0) size = std::min(size, limit);
  };
  for (const singa::LayerProto& layer : context.job.neuralnet().layer()) {
    if (std::count(layer.srclayers().begin(), layer.srclayers().end(),
                   context.conf.name()) == 0)
      continue;
    lower(vocab_size, layer.GetExtension(embedding_conf).vocab_size());
    lower(vocab_size, layer.GetExtension(loss_conf).vocab_size());
    lower(nclass, layer.GetExtension(loss_conf).nclass());
  }
  return {vocab_size, nclass};
}

// A window ends with its sentence, with the text, or after max_window words.
// Batch b is window b, and the text starts again after its last one. So the
// layer has no position to save, and a resumed run reads what it would have.
class Data final : public singa::UserLayer {
 public:
  singa::LayerDescription Setup(const singa::LayerContext& context) override {
    Require(context.inputs.empty(), "it reads a file. Remove its srclayers.");
    Require(context.steps == 1, "it cannot be unrolled. Remove unroll_len.");
    Require(context.conf.HasExtension(data_conf),
            "it needs [data_conf] { path: \"FILE\" max_window: 10 }.");
    const DataProto& conf = context.conf.GetExtension(data_conf);
    if (conf.backend() != "kvfile") {
      throw std::invalid_argument("its backend is \"" + conf.backend() +
                                  "\". Write \"kvfile\".");
    }
    const int max_window =
        CheckSize("[data_conf].max_window", conf.max_window());
    const auto [vocab_size, nclass] = SizesOfReaders(context);
    words_ = ReadWords(conf.path(), vocab_size, nclass);

    for (int64_t end = 1; end <= std::ssize(words_); ++end) {
      if (words_[end - 1].index == 0 || end == std::ssize(words_) ||
          end - bounds_.back() == max_window)
        bounds_.push_back(end);
    }
    return {.output = {max_window + 1, kWordColumns}};
  }

  void Forward(const singa::LayerArrays& arrays, std::span<float> output,
               std::span<singa::MetricTerms> /*metrics*/) override {
    const int64_t window = arrays.batch % (std::ssize(bounds_) - 1);
    auto next = output.begin();
    for (int64_t i = bounds_[window] - 1; i < bounds_[window + 1]; ++i) {
      const Word& word = i < 0 ? words_.back() : words_[i];
      for (const int number :
           {word.index, word.class_index, word.class_start, word.class_end})
        *next++ = static_cast<float>(number);
    }
    std::fill(next, output.end(), kNoWord);
  }

 private:
  std::vector<Word> words_;
  std::vector<int64_t> bounds_{0};  // Window i is from entry i to entry i + 1.
};

}  // namespace

void CheckWord(const Word& word, int vocab_size, int nclass) {
  if (word.class_index < 0 || word.class_start < 0 ||
      word.index < word.class_start || word.index >= word.class_end) {
    throw std::invalid_argument(
        "word " + to_string(word.index) + " cannot be in class " +
        to_string(word.class_index) + ", from " + to_string(word.class_start) +
        " to below " + to_string(word.class_end) +
        ". Make the data with create_data.py.");
  }
  if (word.class_end > vocab_size) {
    throw std::invalid_argument("its class has the word index " +
                                to_string(word.class_end - 1) +
                                ", but vocab_size is " + to_string(vocab_size) +
                                ". Raise it to what create_data.py printed.");
  }
  if (word.class_index >= nclass) {
    throw std::invalid_argument("its class index is " +
                                to_string(word.class_index) +
                                ", but nclass is " + to_string(nclass) +
                                ". Raise it to what create_data.py printed.");
  }
}

int CheckSize(const std::string& option, int value) {
  if (value >= 1 && value <= kMostWords) return value;
  throw std::invalid_argument(option + " is " + to_string(value) +
                              ". Write a number from 1 to " +
                              to_string(kMostWords) + ".");
}

std::unique_ptr<singa::UserLayer> MakeData() {
  return std::make_unique<Data>();
}

}  // namespace rnnlm
