// Holds some chunks of the model, and updates them with each group's gradient.

#ifndef SINGA_EXCHANGE_SERVER_H_
#define SINGA_EXCHANGE_SERVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "exchange/chunks.h"
#include "exchange/gpu_courier.h"
#include "exchange/mailbox.h"
#include "exchange/reconciler.h"
#include "exchange/shard.h"
#include "optim/schedule.h"

namespace singa {

// What the servers of a job have in common.
struct ServerRules {
  const Chunks& chunks;
  UpdateRule update;
  const Schedule& schedule;
  int workers = 1;  // Those of a group that send gradients: its first ones.
  int64_t sync_freq = 1;
  std::optional<UserUpdate> user_update{};
};

// The ways in which a server spares tensors the trip through messages.
struct Shortcuts {
  // A replica in its process, whose memory also serves as the server's.
  NodeId replica = -1;
  std::span<float> weights{};
  // For a server on a GPU.
  std::unique_ptr<GpuCourier> courier{};
};

class Server {
 public:
  Server(const Network& network, MemberId self, const ServerRules& rules,
         Device& device, Shortcuts shortcuts = {});

  // Answers messages, on a thread of its own, until Interrupted.
  void Run();

  // For a worker that makes the updates itself, while no message comes.
  [[nodiscard]] Shard& shard() { return shard_; }

 private:
  // One group's gradients for one chunk.
  struct Round {
    std::vector<Message> gradients;  // By user.
    int arrived = 0;
  };

  // The workers of a group that have a chunk.
  [[nodiscard]] Chunks::Range UsersOf(int64_t chunk) const;
  void OnGradient(Message message);
  void SumGradients(int group, int64_t chunk, const Round& round);
  void OnWriteOrRead(const Message& message);
  void OnLostOrRejoin(const Message& message);
  // Throws RunError unless a worker sent it.
  [[nodiscard]] MemberId SenderOf(const Message& message) const;
  // Sends a chunk's weights to each replica of the group.
  void Answer(int group, int64_t chunk);

  Mailbox mailbox_;
  ServerRules rules_;
  Shortcuts shortcuts_;
  Shard shard_;
  Reconciler reconciler_;
  std::map<std::pair<int, int64_t>, Round> rounds_;  // By group and chunk.
  std::vector<const float*> terms_;
  std::vector<std::vector<float>> widened_;  // By user.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SERVER_H_
