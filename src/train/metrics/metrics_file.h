// metrics.jsonl: one line of JSON for each report.

#ifndef SINGA_TRAIN_METRICS_METRICS_FILE_H_
#define SINGA_TRAIN_METRICS_METRICS_FILE_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <set>
#include <vector>

#include "base/output_file.h"
#include "train/metrics/report.h"

namespace singa {

// Appends reports to the file. Failures to write are RunErrors.
class MetricsFile {
 public:
  // Keeps the lines from before each group's step in `first_steps`, and counts
  // time on from them. Later ones, and a torn last line, are cut off.
  // `done` spares the evaluations of that step which will not be repeated. The
  // lines go to a new file, out of reach of a process that had the old one
  // open.
  MetricsFile(const std::filesystem::path& path,
              const std::vector<int64_t>& first_steps,
              const std::set<Phase>& done);

  // Whether the file at `path` has a test of `step` or a later one.
  static bool HasTest(const std::filesystem::path& path, int64_t step);

  // Adds the report's line, which is in the file when this returns.
  void Append(const Report& report);
  // Flushes the file to disk. Another thread may call this.
  void Sync() { file_.Sync(); }

 private:
  // The end of a line.
  struct Mark {
    int64_t bytes = 0;
    double time = 0;
  };

  // What a resumed run keeps: all up to `end`, but for the lines in `dropped`.
  struct Kept {
    Mark end;
    int64_t tested_step = -1;
    std::set<int64_t> dropped;  // Lines, by the offset at which they end.
  };

  MetricsFile(const std::filesystem::path& path, const Mark& end);
  // Rewrites the file with only what is `kept`. Returns the new end.
  static Mark DropLines(const std::filesystem::path& path, const Kept& kept);
  static Kept FindKept(const std::filesystem::path& path,
                       const std::vector<int64_t>& first_steps,
                       const std::set<Phase>& done);

  OutputFile file_;
  double earlier_seconds_;
  std::chrono::steady_clock::time_point opened_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_METRICS_FILE_H_
