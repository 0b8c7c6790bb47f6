// The ProcessGroup over the job's Transport, which is ZeroMQ or MPI.

#ifndef SINGA_EXCHANGE_MESSAGE_GROUP_H_
#define SINGA_EXCHANGE_MESSAGE_GROUP_H_

#include <map>
#include <memory>
#include <vector>

#include "exchange/mailbox.h"
#include "tensor/gpu.h"

namespace singa {

// Sums are added in worker order, as a parameter server adds them. A GPU's
// values pass through host memory.
class MessageGroup final : public ProcessGroup {
 public:
  // The first `workers` of the group take part. `mailbox` is that of `self`.
  // Without a `gpu`, values are in host memory.
  MessageGroup(Mailbox& mailbox, MemberId self, int workers, Gpu* gpu = nullptr)
      : mailbox_(mailbox), self_(self), workers_(workers), gpu_(gpu) {}

  [[nodiscard]] int rank() const override { return self_.index; }
  [[nodiscard]] int size() const override { return workers_; }

  void Sum(double* values, int64_t count) override;
  void Trade(std::span<const Parcel> sends,
             std::span<const Parcel> receives) override;
  Transfer ReduceScatter(std::span<float> values, int64_t slice) override;
  Transfer AllGather(std::span<float> values, int64_t slice) override;
  [[nodiscard]] bool IsDone(Transfer transfer) override;
  void Wait(Transfer transfer) override;

 private:
  // The pinned copy of a GPU's values in a reduce-scatter.
  struct Staging {
    Buffer memory;
    std::unique_ptr<Gpu::SideCopy> copy;
  };
  struct Pending {
    MessageKind kind;
    std::span<float> values, on_host;
    int64_t slice;
    Gpu::SideCopy* unsent = nullptr;  // The copy that the sends await.
    std::vector<Message> received{};  // By worker.
  };

  [[nodiscard]] NodeId Peer(int index) const {
    return mailbox_.nodes().Worker({self_.group, index});
  }
  // `values` themselves, or a copy on the host that lasts until the next.
  std::span<const float> OnHost(std::span<const float> values);
  void Store(std::span<const float> from, std::span<float> to);
  void SendToAll(std::span<const double> values);
  void AddFromAll(std::span<double> values);
  void SendSlices(const Pending& scatter);
  // Moves the transfers of its kind on, up to `last`, and returns whether that
  // has all its messages.
  bool Advance(Transfer last, bool wait);

  Mailbox& mailbox_;
  MemberId self_;
  int workers_;
  Gpu* gpu_;
  std::map<const float*, Staging> staging_;  // By the address on the GPU.
  std::map<Transfer, Pending> pending_;
  Transfer started_ = kNoTransfer;
  std::vector<double> terms_, own_terms_;
  std::vector<float> floats_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_MESSAGE_GROUP_H_
