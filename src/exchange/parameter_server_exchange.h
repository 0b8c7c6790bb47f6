// The Exchange of a worker whose gradients go to parameter servers.

#ifndef SINGA_EXCHANGE_PARAMETER_SERVER_EXCHANGE_H_
#define SINGA_EXCHANGE_PARAMETER_SERVER_EXCHANGE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "exchange/bucket_countdown.h"
#include "exchange/exchange.h"
#include "exchange/mailbox.h"
#include "exchange/replica.h"
#include "tensor/gpu.h"

namespace singa {

// A bucket leaves, uncopied, as soon as backward has made all of it, and is
// awaited only where forward first reads it. So a worker has at most one
// message per bucket under way, which bounds every queue.
//
// The host runs ahead of a GPU, whose gradient leaves only once it is made. For
// servers on the host it is copied to pinned memory beside the rest of
// backward, and the weights come from the replica. Servers on GPUs copy both
// themselves.
class ParameterServerExchange final : public Exchange {
 public:
  // `mailbox` is that of `self`. `gradients` are in host memory. The model has
  // had `updates`.
  ParameterServerExchange(Mailbox& mailbox, MemberId self,
                          const Buckets& buckets, Replica& replica,
                          TrainedBuffers gradients, int64_t updates);
  // `store` is on `gpu`, and has gradients.
  ParameterServerExchange(Mailbox& mailbox, MemberId self,
                          const Buckets& buckets, Replica& replica, Gpu& gpu,
                          ParamStore& store, int64_t updates);

  void WaitForWeights(int param) override;
  void PushGradient(int param) override;
  int64_t BeginStep(int64_t step) override;
  void EndStep(const StepState& state) override;
  void WaitForUpdates() override;
  void PullWeights() override;
  void NoteWeightsWritten() override { is_current_ = false; }

 private:
  struct BucketState {
    bool read = false;  // Whether this step has awaited the bucket.
    bool sent = false;  // Whether the answer to a gradient is still to be seen.
    int64_t version = 0;  // The version that this step read.
    // Error feedback: what rounding has held back from the server.
    std::vector<float> residual;
  };

  struct GpuParam {
    const TrainedArray& array;
    std::unique_ptr<Gpu::SideCopy> copy;
    bool outdated = true;  // Whether the GPU lacks the replica's next value.
  };

  // Sends what the queued gradients complete, as far as they are on the host
  // or, with `wait`, to the last.
  void SendQueued(bool wait);
  void UploadIfOutdated(GpuParam& param);
  [[nodiscard]] NodeId Server(int index) const;
  // Waits for every answer that is due, and returns the version held.
  int64_t Receive(int64_t bucket);
  void Send(int64_t bucket);

  Mailbox& mailbox_;
  MemberId self_;
  const Buckets& buckets_;
  Replica& replica_;
  TrainedBuffers gradients_;  // Empty for servers on GPUs.
  std::vector<int64_t> own_buckets_;
  BucketCountdown countdown_;
  std::vector<BucketState> states_;
  int64_t updates_;
  int64_t step_ = 0;
  // The answers due for each bucket: one per step and per pull.
  int64_t answers_ = 0;
  // Whether the weights have been pulled since rank 0 last wrote any.
  bool is_current_ = false;
  std::deque<int> queued_;  // Parameters whose gradients are still to be sent.
  // The members below are empty for a worker on the CPU.
  ParamStore* gpu_store_ = nullptr;
  Buffer pinned_;
  std::map<int, GpuParam> gpu_params_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_PARAMETER_SERVER_EXCHANGE_H_
