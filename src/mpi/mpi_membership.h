// A process's place in a job whose ranks a launcher has started under MPI.

#ifndef SINGA_MPI_MPI_MEMBERSHIP_H_
#define SINGA_MPI_MPI_MEMBERSHIP_H_

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "cluster/membership.h"
#include "mpi/key_value_store.h"
#include "mpi/launcher.h"
#include "mpi/progress_thread.h"

namespace singa {

// How a process ends.
struct Verdict {
  static constexpr int kRunFailed = 1;
  static constexpr int kWrongInput = 2;

  int status = 0;
  std::string error{};  // Empty unless the process has failed.
};

class MpiMembership final : public Membership {
 public:
  // Starts MPI, and gets the job's ID and key from rank 0. Throws InputError if
  // MPI does not fit the launcher, and RunError. `give_up` serves GiveUp.
  MpiMembership(const MpiModule& module, const Launcher& launcher,
                ErrorHandler give_up);

  // Meet also throws the error of a rank that has failed instead of coming.
  std::vector<std::string> Meet(const std::string& card,
                                std::chrono::milliseconds timeout) override;
  std::optional<int> Departure(int rank) override;

  [[nodiscard]] MpiProgressThread& progress() { return progress_; }

  // Conclude is the last call, on any thread. The ranks agree on one exit
  // status, which it returns, and one of them calls `report` if any has failed.
  // That rank has the launcher end the job if a rank does not answer.
  int Conclude(const Verdict& own,
               const std::function<void(const std::string&)>& report);

 private:
  void BroadcastJobInfo(const Launcher& launcher);

  MpiProgressThread progress_;
  KeyValueStore store_;
  std::chrono::milliseconds timeout_{0};  // The job's timeout, from Meet on.
  std::mutex concluding_;
};

}  // namespace singa

#endif  // SINGA_MPI_MPI_MEMBERSHIP_H_
