// A process's copy of the weights, which servers keep up to date.

#ifndef SINGA_EXCHANGE_REPLICA_H_
#define SINGA_EXCHANGE_REPLICA_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "exchange/chunks.h"
#include "exchange/mailbox.h"

namespace singa {

// A server answers only when every worker of the group has finished with a
// chunk, so a replica of one group is never written while it is read. One that
// several groups share is: that is Hogwild.
class Replica {
 public:
  struct Versions {
    int64_t answered = 0;  // In the last answer to the group.
    int64_t held = 0;      // In the last answer to any.
  };

  // `weights` is a trained row in host memory, or empty if servers write to the
  // workers' GPUs, so that it only counts.
  Replica(const Network& network, NodeId node, const Chunks& chunks,
          std::span<float> weights);

  // Gives it, in the same way, the row of one of its workers' pieces.
  void AddPieces(int worker, std::span<float> pieces) {
    pieces_[worker] = pieces;
  }
  [[nodiscard]] TrainedRows RowsOf(int worker) const;

  // Stores what servers send, on a thread of its own, until Interrupted.
  void Run();

  // Sleeps until `group` has had `answers` answers about `chunk`. Thread-safe.
  // Throws Interrupted once Run has ended.
  Versions Await(int group, int64_t chunk, int64_t answers);

 private:
  struct Answers {
    int64_t count = 0;
    int64_t version = 0;
  };

  void Store(const Message& message);
  // Needs `mutex_`.
  Answers& AnswersTo(int group, int64_t chunk);

  Mailbox mailbox_;
  const Chunks& chunks_;
  std::span<float> weights_;
  std::map<int, std::span<float>> pieces_;  // By worker.
  std::vector<float> widened_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, std::vector<Answers>> answers_;  // By group and chunk.
  std::vector<int64_t> versions_;                // By chunk.
  bool ended_ = false;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_REPLICA_H_
