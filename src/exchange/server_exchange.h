// The Exchange of a worker whose gradients go to servers.

#ifndef SINGA_EXCHANGE_SERVER_EXCHANGE_H_
#define SINGA_EXCHANGE_SERVER_EXCHANGE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "exchange/chunk_countdown.h"
#include "exchange/exchange.h"
#include "exchange/mailbox.h"
#include "exchange/replica.h"

namespace singa {

// A chunk leaves, uncopied, as soon as backward has made all of it, and is
// awaited only where forward first reads it. So a worker has at most one
// message per chunk under way, which bounds every queue.
class ServerExchange final : public Exchange {
 public:
  // `mailbox` is that of `self`. `gradients` are in host memory, or empty for
  // servers that fetch them from a GPU. The model has had `updates`.
  ServerExchange(Mailbox& mailbox, MemberId self, const Chunks& chunks,
                 Replica& replica, TrainedRows gradients, int64_t updates);

  void AwaitValue(int param) override;
  void OfferGradient(int param) override;
  int64_t BeginStep(int64_t step) override;
  void EndStep(const StepState& state) override;
  void Settle() override;
  void Refresh() override;

 private:
  struct ChunkState {
    bool read = false;  // Whether this step has awaited it.
    bool sent = false;  // Whether the answer to a gradient is still to be seen.
    int64_t version = 0;      // As this step read it.
    std::vector<float> owed;  // What rounding has held back from the server.
  };

  [[nodiscard]] NodeId Server(int index) const;
  // Waits for every answer that is due, and returns the version held.
  int64_t Receive(int64_t chunk);
  void Send(int64_t chunk);

  Mailbox& mailbox_;
  MemberId self_;
  const Chunks& chunks_;
  Replica& replica_;
  TrainedRows gradients_;
  std::vector<int64_t> own_chunks_;
  ChunkCountdown countdown_;
  std::vector<ChunkState> states_;
  int64_t updates_;
  int64_t step_ = 0;
  int64_t answers_ = 0;  // Due for each chunk: one per step and per refresh.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SERVER_EXCHANGE_H_
