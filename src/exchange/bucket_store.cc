#include "exchange/bucket_store.h"

#include <algorithm>
#include <array>

#include "net/params/param_layout.h"

namespace singa {
namespace {

constexpr Tensor kGradient{3};
constexpr Tensor kSquares{4};

void Add(const float* a, const float* b, int64_t count, float* sum) {
  for (int64_t i = 0; i < count; ++i) sum[i] = a[i] + b[i];
}

}  // namespace

void SumInOrder(std::span<const float* const> terms, std::span<float> sum) {
  if (terms.size() == 1) std::copy_n(terms[0], sum.size(), sum.begin());
  for (size_t i = 1; i < terms.size(); ++i)
    Add(i == 1 ? terms[0] : sum.data(), terms[i], std::ssize(sum), sum.data());
}

BucketStore::BucketStore(const Buckets& buckets, int server,
                         const UpdateRule& rule, Device& device,
                         TrainedBuffers in_place,
                         std::optional<UserUpdate> user, int momenta,
                         float clip_norm)
    : buckets_(buckets),
      device_(device),
      user_(user),
      slots_(1 + (user ? user->state_count() : rule.StateCount())),
      clip_norm_(clip_norm) {
  const bool is_in_place = !in_place.shared.empty() || !in_place.shards.empty();
  const int own_slots = slots_ + (momenta - 1) - (is_in_place ? 1 : 0);
  memory_ = device.Allocate(buckets.HeldBy(server) * own_slots *
                            buckets.step() * kFloatBytes);
  auto* next = reinterpret_cast<float*>(memory_.get());
  for (int64_t bucket = 0; bucket < buckets.size(); ++bucket) {
    if (buckets.ServerOf(bucket) != server) continue;
    held_.push_back(bucket);
    Entry& entry = entries_[bucket];
    if (is_in_place) entry.slots.push_back(buckets.In(in_place, bucket));
    for (int slot = 0; slot < own_slots; ++slot, next += buckets.step())
      entry.slots.emplace_back(next, buckets.ValuesOf(bucket).size());
  }
  for (const TrainedArray& array : buckets.arrays()) {
    if (array.learns != 0) AddSegments(array, rule);
  }
  if (clip_norm == 0) return;
  squares_ = device.Allocate(sizeof(double));
  // Two float32 zeros are a float64 zero.
  clear_squares_ = device.Prepare(Elementwise{.count = 2, .out = kSquares});
  int64_t scratch_bytes = 0;
  for (auto& [bucket, entry] : entries_) {
    for (const Segment& segment : entry.segments)
      scratch_bytes =
          std::max(scratch_bytes, segment.add_squares.scratch_bytes);
  }
  scratch_ = device.Allocate(scratch_bytes);
}

void BucketStore::AddSegments(const TrainedArray& array,
                              const UpdateRule& rule) {
  const auto slot = [&](int index) {
    return index < slots_ ? Tensor{index} : Tensor{};
  };
  const UpdateTarget target = array.Target(rule, {slot(0), slot(1), slot(2)});
  const Buckets::Range range = buckets_.BucketsOf(array);
  for (int64_t bucket = range.first; bucket < range.end; ++bucket) {
    const Buckets::Range values = buckets_.ValuesOf(bucket);
    const int64_t first = std::max(values.first, array.first);
    const int64_t count =
        std::min(values.end, array.first + array.count) - first;
    if (!Holds(bucket) || count <= 0) continue;
    entries_[bucket].segments.push_back(
        {first - values.first, PrepareUpdate(count, target),
         clip_norm_ > 0
             ? device_.Prepare(SumSquares{1, count, kGradient, kSquares})
             : Kernel()});
  }
}

Kernel BucketStore::PrepareUpdate(int64_t count,
                                  const UpdateTarget& target) const {
  const Tensor squares = clip_norm_ > 0 ? kSquares : Tensor();
  if (!user_)
    return device_.Prepare(
        singa::Update{count, kGradient, target, squares, clip_norm_});
  const ClipByNorm clip{count, clip_norm_, kGradient, squares, kGradient};
  return {.run = [user = *user_, count, target, clip](const Frame& frame) {
    if (clip.squares) clip.Reference(frame);
    const auto array = [&](Tensor tensor) {
      return std::span(frame.Get(tensor), tensor ? count : 0);
    };
    user.Apply(target, frame.state, array(kGradient),
               {array(target.weights), array(target.h), array(target.v)});
  }};
}

void BucketStore::Read(int64_t bucket, int slot, int64_t first,
                       std::span<float> values) const {
  device_.Download(Values(bucket, slot).data() + first,
                   std::ssize(values) * kFloatBytes, values.data());
}

void BucketStore::Write(int64_t bucket, int slot, int64_t first,
                        std::span<const float> values) {
  device_.Upload(values.data(), std::ssize(values) * kFloatBytes,
                 Values(bucket, slot).data() + first);
}

std::span<float> BucketStore::CopyOfWeights(int64_t bucket) {
  copy_.resize(Values(bucket).size());
  Read(bucket, 0, 0, copy_);
  return copy_;
}

void BucketStore::Apply(int64_t bucket, float* gradient, float learning_rate,
                        int momentum) {
  Entry& entry = entries_.at(bucket);
  const StepState state{.learning_rate = learning_rate,
                        .updates = ++entry.version};
  for (const Segment& segment : entry.segments) {
    std::array<void*, kSquares.id + 1> addresses{};
    for (int slot = 0; slot < slots_; ++slot)
      addresses[slot] = entry.slots[slot].data() + segment.first;
    if (momentum > 0)
      addresses[1] =
          entry.slots.at(slots_ + momentum - 1).data() + segment.first;
    addresses[kGradient.id] = gradient + segment.first;
    Run(segment.update, addresses, state);
  }
}

void BucketStore::AddSquares(int64_t bucket, float* gradient) {
  for (const Segment& segment : entries_.at(bucket).segments)
    Run(segment.add_squares,
        {nullptr, nullptr, nullptr, gradient + segment.first}, {});
}

void BucketStore::Run(const Kernel& kernel, std::array<void*, 5> tensors,
                      const StepState& state) const {
  tensors[kSquares.id] = squares();
  kernel.run({tensors, scratch_.get(), state});
}

}  // namespace singa
