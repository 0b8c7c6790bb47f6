// All-reduce for a GPU worker, staged through the host's Collective.

#ifndef SINGA_EXCHANGE_STAGED_COLLECTIVE_H_
#define SINGA_EXCHANGE_STAGED_COLLECTIVE_H_

#include <cstdint>
#include <vector>

#include "tensor/collective.h"
#include "tensor/device.h"

namespace singa {

class StagedCollective final : public Collective {
 public:
  StagedCollective(Device& device, Collective& host)
      : device_(device), host_(host) {}

  [[nodiscard]] bool is_alone() const override { return host_.is_alone(); }

  void Sum(double* values, int64_t count) override {
    staged_.resize(count);
    const int64_t bytes = count * int64_t{sizeof(double)};
    device_.Download(values, bytes, staged_.data());
    host_.Sum(staged_.data(), count);
    device_.Upload(staged_.data(), bytes, values);
  }

 private:
  Device& device_;
  Collective& host_;
  std::vector<double> staged_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_STAGED_COLLECTIVE_H_
