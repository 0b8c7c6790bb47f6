// Lines for people, on standard error and in log files, above a status line.

#ifndef SINGA_TRAIN_SUPPORT_LOG_H_
#define SINGA_TRAIN_SUPPORT_LOG_H_

#include <mutex>
#include <string>
#include <string_view>

#include "train/support/stop_signal.h"

namespace singa {

// A line has glog's prefix, except on a terminal.
//
// Starts and stops glog, so a process has one Log at a time. Nothing here
// fails: a line that cannot be written is dropped. Thread-safe once CopyToFiles
// is past.
class Log {
 public:
  // A line waits for a reader that has stalled, but not once `stop` has a
  // signal. `stop` must outlive the log.
  explicit Log(const StopSignal& stop);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log();

  // From now on also writes FOLDER/NAME-{info,warn,error,fatal}-STAMP.
  void CopyToFiles(const std::string& folder, std::string name);

  void Info(std::string_view line);
  void Warning(std::string_view line);
  // Logs one of SINGA 0.3's lines. They have severity ERROR, where its tools
  // look.
  void Progress(std::string_view line);
  // As Progress, for a line that a terminal does not show.
  void ForScripts(std::string_view line);
  // Logs a line without glog's prefix.
  void Plain(std::string_view line);

  [[nodiscard]] bool on_terminal() const { return on_terminal_; }
  // The columns of a status line; 0 unless standard error is a terminal.
  [[nodiscard]] int StatusWidth() const;
  // Keeps `status` below all lines until it is replaced. "" removes it.
  void SetStatus(std::string status);

 private:
  void Write(int severity, std::string_view line);
  // Waits until standard error takes a line. Returns false if it is to be
  // dropped.
  bool AwaitReader();
  void Print(std::string_view text);
  void EraseStatus();
  void DrawStatus();

  const StopSignal& stop_;
  bool reader_has_stalled_ = false;
  bool on_terminal_;
  std::recursive_mutex mutex_;
  std::string status_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_SUPPORT_LOG_H_
