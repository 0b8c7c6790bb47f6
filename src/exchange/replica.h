// A process's copy of the weights, which parameter servers keep up to date.

#ifndef SINGA_EXCHANGE_REPLICA_H_
#define SINGA_EXCHANGE_REPLICA_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "exchange/buckets.h"
#include "exchange/mailbox.h"

namespace singa {

// A server answers only when every worker of the group has finished with a
// bucket, so a replica of one group is never written while it is read. A
// replica that several groups share is written at any time, which is Hogwild.
class Replica {
 public:
  struct Versions {
    int64_t answered = 0;  // The version in the last answer to the group.
    int64_t held = 0;      // The version in the last answer to any group.
  };

  // `weights` is a trained buffer in host memory, or empty if servers write to
  // the workers' GPUs, so that the replica only counts answers.
  Replica(const Network& network, NodeId node, const Buckets& buckets,
          std::span<float> weights);

  // Adds the buffer of one worker's shards, which like `weights` may be empty.
  void AddShards(int worker, std::span<float> shards) {
    shards_[worker] = shards;
  }
  [[nodiscard]] TrainedBuffers BuffersOf(int worker) const;

  // Stores what servers send, on a thread of its own, until Interrupted.
  void Run();

  // Sleeps until `group` has had `answers` answers about `bucket`. Thread-safe.
  // Throws Interrupted once Run has ended.
  Versions Await(int group, int64_t bucket, int64_t answers);

 private:
  struct Answers {
    int64_t count = 0;
    int64_t version = 0;
  };

  void Store(const Message& message);
  // The caller must hold `mutex_`.
  Answers& AnswersTo(int group, int64_t bucket);

  Mailbox mailbox_;
  const Buckets& buckets_;
  std::span<float> weights_;
  std::map<int, std::span<float>> shards_;  // By worker.
  std::vector<float> widened_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int, std::vector<Answers>> answers_;  // By group and bucket.
  std::vector<int64_t> versions_;                // By bucket.
  bool ended_ = false;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_REPLICA_H_
