// The CSV file that -predict writes. docs/shipping.md has its columns.

#ifndef SINGA_INFERENCE_PREDICTION_FILE_H_
#define SINGA_INFERENCE_PREDICTION_FILE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/output_file.h"
#include "inference/output_form.h"

namespace singa {

// The file appears at Commit, or not at all. Every call throws RunError.
class PredictionFile {
 public:
  // Each row has `steps` time steps of `form`, which must outlive this object.
  PredictionFile(const std::string& path, const OutputForm& form, int64_t steps,
                 bool names_files);

  // `file` counts only with `names_files`.
  void AddRow(std::string_view file, std::span<const float> outputs);
  void Commit();

 private:
  // Turns the comma after the row's last cell into a line end.
  void EndRow();
  void Flush();

  std::optional<AtomicFile>
      file_;  // Empty for the path "-", which is standard output.
  const OutputForm& form_;
  bool names_files_;
  std::vector<std::string> class_cells_;
  std::string pending_;
};

}  // namespace singa

#endif  // SINGA_INFERENCE_PREDICTION_FILE_H_
