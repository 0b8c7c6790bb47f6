#include "exchange/shard.h"

#include <algorithm>
#include <array>

#include "net/param_layout.h"

namespace singa {
namespace {

// The tensors of an update: the three slots, then the gradient.
constexpr Tensor kGradient{3};

void Add(const float* a, const float* b, int64_t count, float* sum) {
  for (int64_t i = 0; i < count; ++i) sum[i] = a[i] + b[i];
}

}  // namespace

Shard::Shard(const Chunks& chunks, int server, const UpdateRule& rule,
             Device& device, std::span<float> in_place,
             std::optional<UserUpdate> user)
    : device_(device),
      user_(user),
      slots_(1 + (user ? user->state_count() : rule.StateCount())),
      sum_(device.Allocate(chunks.step() * kFloatBytes)) {
  const int own_slots = in_place.empty() ? slots_ : slots_ - 1;
  memory_ = device.Allocate(chunks.HeldBy(server) * own_slots * chunks.step() *
                            kFloatBytes);
  auto* next = reinterpret_cast<float*>(memory_.get());
  for (int64_t chunk = 0; chunk < chunks.size(); ++chunk) {
    if (chunks.ServerOf(chunk) != server) continue;
    held_.push_back(chunk);
    Piece& piece = pieces_[chunk];
    if (!in_place.empty()) piece.slots.push_back(chunks.In({in_place}, chunk));
    for (int slot = 0; slot < own_slots; ++slot, next += chunks.step())
      piece.slots.emplace_back(next, chunks.ValuesOf(chunk).size());
  }
  for (const TrainedArray& array : chunks.arrays()) {
    if (array.learns != 0) AddSegments(chunks, array, rule);
  }
}

void Shard::AddSegments(const Chunks& chunks, const TrainedArray& array,
                        const UpdateRule& rule) {
  const auto slot = [&](int index) {
    return index < slots_ ? Tensor{index} : Tensor{};
  };
  const UpdateTarget target = array.Target(rule, {slot(0), slot(1), slot(2)});
  const Chunks::Range range = chunks.ChunksOf(array);
  for (int64_t chunk = range.first; chunk < range.end; ++chunk) {
    const Chunks::Range values = chunks.ValuesOf(chunk);
    const int64_t first = std::max(values.first, array.first);
    const int64_t count =
        std::min(values.end, array.first + array.count) - first;
    if (!Holds(chunk) || count <= 0) continue;
    pieces_[chunk].segments.push_back(
        {first - values.first, PrepareUpdate(count, target)});
  }
}

Kernel Shard::PrepareUpdate(int64_t count, const UpdateTarget& target) const {
  if (!user_) return device_.Prepare(singa::Update{count, kGradient, target});
  return {.run = [user = *user_, count, target](const Frame& frame) {
    const auto array = [&](Tensor tensor) {
      return std::span(frame.Get(tensor), tensor ? count : 0);
    };
    user.Apply(target, frame.state, array(kGradient),
               {array(target.weights), array(target.h), array(target.v)});
  }};
}

void Shard::Read(int64_t chunk, int slot, int64_t first,
                 std::span<float> values) const {
  device_.Download(Values(chunk, slot).data() + first,
                   std::ssize(values) * kFloatBytes, values.data());
}

void Shard::Write(int64_t chunk, int slot, int64_t first,
                  std::span<const float> values) {
  device_.Upload(values.data(), std::ssize(values) * kFloatBytes,
                 Values(chunk, slot).data() + first);
}

// Even a single term is copied, since a message is not padded as a tensor.
void Shard::SumGradients(int64_t chunk, std::span<const float* const> terms) {
  const int64_t count = std::ssize(Values(chunk));
  if (terms.size() == 1) std::copy_n(terms[0], count, gradient());
  for (size_t i = 1; i < terms.size(); ++i)
    Add(i == 1 ? terms[0] : gradient(), terms[i], count, gradient());
}

void Shard::Update(int64_t chunk, float learning_rate) {
  Piece& piece = pieces_.at(chunk);
  const StepState state{.learning_rate = learning_rate,
                        .updates = ++piece.version};
  for (const Segment& segment : piece.segments) {
    std::array<void*, kGradient.id + 1> addresses{};
    for (int slot = 0; slot < slots_; ++slot)
      addresses[slot] = piece.slots[slot].data() + segment.first;
    addresses[kGradient.id] = gradient() + segment.first;
    segment.update.run({addresses, nullptr, state});
  }
}

}  // namespace singa
