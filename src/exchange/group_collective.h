// All-reduce over the workers of a group, by messages.

#ifndef SINGA_EXCHANGE_GROUP_COLLECTIVE_H_
#define SINGA_EXCHANGE_GROUP_COLLECTIVE_H_

#include <cstdint>
#include <vector>

#include "exchange/mailbox.h"
#include "tensor/collective.h"

namespace singa {

// A Collective for host memory. The sums are short, so what counts is the
// number of hops.
class GroupCollective final : public Collective {
 public:
  // The first `workers` of the group take part. `mailbox` is that of `self`.
  GroupCollective(Mailbox& mailbox, MemberId self, int workers)
      : mailbox_(mailbox), self_(self), workers_(workers) {}

  [[nodiscard]] bool is_alone() const override { return workers_ == 1; }
  void Sum(double* values, int64_t count) override;

 private:
  [[nodiscard]] NodeId Peer(int index) const {
    return mailbox_.nodes().Worker({self_.group, index});
  }
  void SendToAll(std::span<const double> values);
  void AddFromAll(std::span<double> values);

  Mailbox& mailbox_;
  MemberId self_;
  int workers_;
  std::vector<double> own_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_GROUP_COLLECTIVE_H_
