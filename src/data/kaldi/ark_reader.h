// Kaldi's features and alignments, as spliced frames with their labels.

#ifndef SINGA_DATA_KALDI_ARK_READER_H_
#define SINGA_DATA_KALDI_ARK_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/dataset/data_set.h"
#include "data/io/byte_store.h"
#include "data/kaldi/ark_objects.h"

namespace singa {

// Unlike the other readers, ArkReader takes all the files of a layer, because
// Kaldi divides features and alignments among files in different ways. Add any
// alignments, then the features, then finish. Each step throws InputError with
// the file, the utterance and the remedy.
class ArkReader {
 public:
  struct Options {
    int64_t left_context = 0;
    int64_t right_context = 0;
    Shape shape;  // A spliced frame's shape; empty if the job gives none.
    int feature_files = 1;
    int64_t memory_limit = 0;  // For all files together.
  };

  explicit ArkReader(Options options);

  void AddAlignments(const std::string& path);
  void AddFeatures(const std::string& path);
  std::unique_ptr<DataSet> Finish() &&;

 private:
  class SplicedFrames;

  struct Alignment {
    size_t file = 0;          // Index into label_paths_.
    int64_t first_label = 0;  // Index into labels_.
    int64_t frames = 0;
  };
  struct Utterance {
    int64_t first_sample = 0;
    int64_t frames = 0;
    int64_t first_label = 0;
    size_t store = 0;  // Index into stores_.
    int64_t offset = 0;
  };

  void CheckDimension(const ArkFile& file, int64_t dimension);
  // Returns the index of the utterance's first label.
  int64_t MatchAlignment(const ArkFile& file, int64_t frames);

  Options options_;
  std::vector<std::string> label_paths_;
  std::unordered_map<std::string, Alignment> alignments_;
  ByteStore labels_;

  std::vector<std::string> paths_;
  std::unordered_map<std::string, size_t> file_of_key_;
  // The frames that had to be decoded, then each file that holds plain floats.
  std::vector<ByteStore> stores_;
  std::vector<Utterance> utterances_;
  int64_t dimension_ = 0;
  std::string first_place_;  // The utterance that set the dimension.
  DataSummary summary_;
};

}  // namespace singa

#endif  // SINGA_DATA_KALDI_ARK_READER_H_
