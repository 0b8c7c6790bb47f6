// Each thread takes whole images through a fusion group, with single-threaded
// kernels. A load of a whole vector may reach into the next image while another
// thread writes that; the kernels use none of those lanes.

#include "device/cpu/fusion_group.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"
#include "ops/all.h"

namespace singa::cpu {
namespace {

using Role = FusionGroup::Role;

void AddTo(float* sums, const float* terms, int64_t count) {
  std::transform(sums, sums + count, terms, sums, std::plus());
}

// A task is a chunk of the batch. Its images' sums are added in order, and then
// the chunks'.
class FusionGroupKernel {
 public:
  FusionGroupKernel(const FusionGroup& fusion_group, CorePool& pool)
      : images_(fusion_group.images),
        chunks_(std::ranges::count(fusion_group.operands, Role::kSummed,
                                   &FusionGroup::Operand::role) > 0
                    ? std::min(images_, kMostChunks)
                    : images_),
        pool_(pool),
        scratch_(pool),
        addresses_(
            scratch_.PerThread<void*>(std::ssize(fusion_group.operands))) {
    int64_t kernel_bytes = 0;
    for (const Operation& operation : fusion_group.operations) {
      kernels_.push_back(std::visit(
          [this](const auto& op) { return Prepare(op, pool_.WithinTask()); },
          operation));
      kernel_bytes = std::max(kernel_bytes, kernels_.back().scratch_bytes);
    }
    kernel_scratch_ = scratch_.PerThread<std::byte>(kernel_bytes);
    for (const FusionGroup::Operand& operand : fusion_group.operands) {
      Place& place = places_.emplace_back(Place{operand});
      if (operand.role == Role::kInner || operand.role == Role::kSummed)
        place.of_image = scratch_.PerThread(operand.values);
      if (operand.role == Role::kSummed)
        place.of_chunks = scratch_.Shared(chunks_ * operand.values);
    }
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    pool_.Run(chunks_, [&](int64_t chunk, int thread_index) {
      const Range images = PartOf(images_, chunks_, chunk);
      for (int64_t image = images.begin; image < images.end; ++image) {
        RunImage(frame, image, thread_index);
        AddToChunk(frame, chunk, thread_index, image == images.begin);
      }
    });
    for (const Place& place : places_) {
      if (place.operand.role == Role::kSummed) AddChunks(frame, place);
    }
  }

 private:
  static constexpr int64_t kMostChunks = 64;

  struct Place {
    FusionGroup::Operand operand;
    Region<> of_image{};
    Region<> of_chunks{};
  };

  void RunImage(const Frame& frame, int64_t image, int thread_index) const {
    const std::span addresses(addresses_.At(frame, thread_index),
                              places_.size());
    std::ranges::transform(places_, addresses.begin(), [&](const Place& place) {
      const FusionGroup::Operand& operand = place.operand;
      if (operand.role == Role::kShared) return frame.Get(operand.tensor);
      if (operand.role == Role::kByImage)
        return frame.Get(operand.tensor) + image * operand.values;
      return place.of_image.At(frame, thread_index);
    });
    const Frame own{addresses, kernel_scratch_.At(frame, thread_index),
                    frame.state};
    for (const Kernel& kernel : kernels_) kernel.run(own);
  }

  void AddToChunk(const Frame& frame, int64_t chunk, int thread_index,
                  bool first) const {
    for (const Place& place : places_) {
      if (place.operand.role != Role::kSummed) continue;
      const int64_t count = place.operand.values;
      float* sums = place.of_chunks.At(frame) + chunk * count;
      if (first) std::fill_n(sums, count, 0.0F);
      AddTo(sums, place.of_image.At(frame, thread_index), count);
    }
  }

  void AddChunks(const Frame& frame, const Place& place) const {
    const int64_t count = place.operand.values;
    ForEachRange(pool_, Ranges::OfFloats(count, chunks_), [&](Range part, int) {
      float* sums = frame.Get(place.operand.tensor) + part.begin;
      std::fill_n(sums, part.size(), 0.0F);
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
        AddTo(sums, place.of_chunks.At(frame) + chunk * count + part.begin,
              part.size());
      }
    });
  }

  int64_t images_;
  int64_t chunks_;
  CorePool& pool_;
  std::vector<Kernel> kernels_;
  std::vector<Place> places_;  // By operand.
  Scratch scratch_;
  Region<void*> addresses_;
  Region<std::byte> kernel_scratch_;
};

}  // namespace

Kernel Prepare(const FusionGroup& fusion_group, CorePool& pool) {
  return KernelOf(FusionGroupKernel(fusion_group, pool));
}

}  // namespace singa::cpu
