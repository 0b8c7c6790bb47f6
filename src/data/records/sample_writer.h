// The file of a kCSVOutput or kRecordOutput layer.

#ifndef SINGA_DATA_RECORDS_SAMPLE_WRITER_H_
#define SINGA_DATA_RECORDS_SAMPLE_WRITER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/output_file.h"
#include "config/job.h"

namespace singa {

// A layer needs one writer in all, whatever its phases and workers. Movable;
// not thread-safe.
class SampleWriter {
 public:
  // Checks the layer's store_conf and that its file may be written, but touches
  // nothing. If another run is writing the file, path() gets a number after it.
  // Throws InputError.
  SampleWriter(const Job& job, const LayerProto& layer, bool resumed = false);

  // Adds samples of `width` values, with a label each unless `labels` is empty.
  // The first call empties the file, or in a resumed run keeps its whole
  // samples. Nothing is buffered. Throws RunError, and then adds none of the
  // samples.
  void Write(std::span<const float> values, int64_t width,
             std::span<const int32_t> labels);

  [[nodiscard]] const std::string& path() const { return path_; }
  // The bytes that the run has written, in all its attempts.
  [[nodiscard]] int64_t size() const { return file_ ? file_->size() : 0; }

  // Opens and claims the file before any Write. A resumed run keeps at most its
  // first `bytes`. Throws RunError.
  void Rewind(int64_t bytes);

 private:
  void Open();

  std::string path_;
  bool records_;  // Whether samples are records, not CSV lines.
  bool kvfile_;   // Whether the file is a kvfile, not text.
  bool resumed_;
  std::optional<OutputFile> file_;
  int64_t samples_ = 0;  // Samples so far, which give a kvfile's keys.
  std::string sample_;
  std::string batch_;
};

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_SAMPLE_WRITER_H_
