#include "exchange/gpu_courier.h"

#include <array>
#include <utility>

#include "net/param_layout.h"

namespace singa {
namespace {

constexpr Tensor kSum{0};
constexpr Tensor kTerm{1};

}  // namespace

GpuCourier::GpuCourier(Gpu& gpu, const Chunks& chunks, Stops stops)
    : gpu_(gpu),
      chunks_(chunks),
      stops_(std::move(stops)),
      term_(gpu.Allocate(chunks.step() * kFloatBytes)),
      staging_(gpu.AllocatePinned(chunks.step() * kFloatBytes)) {
  for (int64_t chunk = 0; chunk < chunks.size(); ++chunk) {
    const int64_t count = chunks.ValuesOf(chunk).size();
    if (!add_.contains(count))
      add_[count] = gpu.Prepare(Map{count, kSum, kSum, {.addend = kTerm}});
  }
}

void GpuCourier::Collect(int group, int64_t chunk, float* sum) {
  const Chunks::Range values = chunks_.ValuesOf(chunk);
  auto* term = reinterpret_cast<float*>(term_.get());
  const std::array<void*, 2> addresses{sum, term};
  bool first = true;
  for (const Stop& stop : UsersOf(group, chunk)) {
    Carry(stop, chunks_.In(stop.gradients, chunk).data(), values.size(),
          first ? sum : term);
    if (!std::exchange(first, false))
      add_.at(values.size()).run({addresses, nullptr, {}});
  }
}

void GpuCourier::Deliver(int group, int64_t chunk,
                         std::span<const float> weights) {
  for (const Stop& stop : UsersOf(group, chunk))
    Carry(stop, weights.data(), std::ssize(weights),
          chunks_.In(stop.weights, chunk).data());
  gpu_.Synchronize();
}

std::span<const GpuCourier::Stop> GpuCourier::UsersOf(int group,
                                                      int64_t chunk) const {
  const std::span<const Stop> all = stops_.at(group);
  const int owner = chunks_.OwnerOf(chunk);
  return owner == kEveryWorker ? all : all.subspan(owner, 1);
}

void GpuCourier::Carry(const Stop& stop, const float* from, int64_t count,
                       float* to) {
  if (stop.direct) return gpu_.Copy(from, count * kFloatBytes, to);
  gpu_.Copy(from, count * kFloatBytes, staging_.get());
  gpu_.Copy(staging_.get(), count * kFloatBytes, to);
}

}  // namespace singa
