// A parameter server holds some buckets of the model, and updates them with
// each group's gradient.

#ifndef SINGA_EXCHANGE_PARAMETER_SERVER_H_
#define SINGA_EXCHANGE_PARAMETER_SERVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "exchange/bucket_store.h"
#include "exchange/buckets.h"
#include "exchange/mailbox.h"
#include "exchange/outer_optimizer.h"
#include "exchange/peer_copier.h"
#include "exchange/server_group_sync.h"
#include "optim/schedule.h"

namespace singa {

// What the servers of a job have in common.
struct ServerRules {
  const Buckets& buckets;
  UpdateRule update;
  const Schedule& schedule;
  // How many workers of a group send gradients: its first ones.
  int workers = 1;
  int64_t sync_freq = 1;
  std::optional<UserUpdate> user_update{};
  // The copies of the momentum: 1, or one for each worker group that is served.
  int momenta = 1;
  // Set for local steps. `update` then only says that there is a momentum.
  std::optional<OuterRule> outer{};
};

// The ways in which a server spares tensors the trip through messages.
struct InProcessPeers {
  // A replica in the server's process, whose memory also serves as the
  // server's.
  NodeId replica = -1;
  std::span<float> weights{};
  // Null unless the server is on a GPU.
  std::unique_ptr<PeerCopier> copier{};
};

class ParameterServer {
 public:
  ParameterServer(const Network& network, MemberId self,
                  const ServerRules& rules, Device& device,
                  InProcessPeers in_process = {});

  // Answers messages, on a thread of its own, until Interrupted.
  void Run();

 private:
  // One group's gradients for one bucket.
  struct PendingGradients {
    std::vector<Message> gradients;  // By worker, as in WorkersOf.
    int arrived = 0;
  };

  // The workers of a group that have a bucket.
  [[nodiscard]] Buckets::Range WorkersOf(int64_t bucket) const;
  void OnGradient(Message message);
  // Gives the sum, in the device's memory.
  float* SumGradients(int group, int64_t bucket,
                      const PendingGradients& pending);
  // The learning rate for the gradient that `group` has sent in its `step`.
  float RateOf(int group, int64_t bucket, int64_t step);
  void OnLostOrRejoin(const Message& message);
  // The worker that sent `message`. Throws RunError for any other sender.
  [[nodiscard]] MemberId SenderOf(const Message& message) const;
  // Sends a bucket's weights to each replica of the group.
  void SendWeights(int group, int64_t bucket);

  Mailbox mailbox_;
  ServerRules rules_;
  InProcessPeers in_process_;
  BucketStore bucket_store_;
  Buffer sum_;
  ServerGroupSync sync_;
  std::optional<OuterOptimizer> outer_;
  // By group and bucket.
  std::map<std::pair<int, int64_t>, PendingGradients> pending_;
  std::map<std::pair<int, int64_t>, int64_t> sent_versions_;  // Likewise.
  std::vector<const float*> terms_;
  std::vector<std::vector<float>> widened_;  // By worker, as in WorkersOf.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_PARAMETER_SERVER_H_
