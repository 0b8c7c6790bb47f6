#include "net/params/param_store.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

using FlatBuffer = ParamLayout::FlatBuffer;

// Calls visit(i, where value first + i of the array lies in its panels).
void ForEachPackedValue(const ParamLayout::Place& place, int64_t first,
                        int64_t count, const auto& visit) {
  const WeightMatrix matrix = place.packed;
  const bool is_transposed = place.is_transposed;
  const int64_t width = is_transposed ? matrix.rows : matrix.columns;
  for (int64_t i = 0; i < count;) {
    const int64_t row = (first + i) / width;
    for (int64_t at = (first + i) % width; at < width && i < count; ++at, ++i)
      visit(i, is_transposed ? matrix.Place(at, row) : matrix.Place(row, at));
  }
}

std::span<float> BufferIn(std::byte* buffers, int64_t index, int64_t count) {
  if (buffers == nullptr) return {};
  return {reinterpret_cast<float*>(buffers) + index * count,
          static_cast<size_t>(count)};
}

}  // namespace

ParamStore::ParamStore(const ParamTable& table, int state_count, Device& device)
    : ParamStore(table, state_count, device, Allocator()) {
  AddFixed(*this, *this);
}

ParamStore::ParamStore(const ParamTable& table, int state_count, Device& device,
                       const Allocator& allocator)
    : device_(device),
      layout_(std::make_shared<ParamLayout>(table)),
      trained_(AllocateTrained(1 + state_count, allocator)),
      statistics_(device.Allocate(layout_->statistics_values * kFloatBytes)) {}

ParamStore::ParamStore(const ParamStore& other, Device& device)
    : device_(device),
      layout_(other.layout_),
      trained_(other.trained_),
      statistics_(device.Allocate(layout_->statistics_values * kFloatBytes)) {}

int ParamStore::Slots(const StoredParam& param, int state_count) {
  return param.trained() ? 1 + state_count : 1;
}

int64_t ParamStore::Bytes(const ParamTable& table, int state_count) {
  const ParamLayout layout(table);
  return (layout.trained_values * (1 + state_count) + layout.statistics_values +
          layout.fixed_values) *
         kFloatBytes;
}

void ParamStore::AddShards(const ParamTable& table, int worker,
                           int state_count) {
  layout_ = std::make_shared<ParamLayout>(table, worker);
  shard_slots_ = 1 + state_count;
  shards_ =
      device_.Allocate(layout_->shard_values * shard_slots_ * kFloatBytes);
}

void ParamStore::AddFixed(const ParamStore& whole, const ParamStore& shards) {
  const auto add = [&](const FixedBuffer& source, FixedBuffer& own,
                       int64_t values) {
    own.is_own = &source == &own;
    if (!own.is_own) {
      own.memory = source.memory;
    } else if (values > 0) {
      own.memory = device_.Allocate(values * kFloatBytes);
    }
  };
  add(whole.fixed_, fixed_, layout_->fixed_values);
  add(shards.fixed_shards_, fixed_shards_, layout_->fixed_shard_values);
}

bool ParamStore::HasShardOrFixed(int param, int slot) const {
  if (param < 0 || param >= std::ssize(layout_->places)) return false;
  const FlatBuffer buffer = layout_->places[param].buffer;
  if (buffer == FlatBuffer::kShards) return slot >= 0 && slot < shard_slots_;
  return slot == 0 &&
         (buffer == FlatBuffer::kFixed || buffer == FlatBuffer::kFixedShards);
}

bool ParamStore::OwnsFixed(int param) const {
  const FlatBuffer buffer = layout_->places.at(param).buffer;
  return (buffer == FlatBuffer::kFixed && fixed_.is_own) ||
         (buffer == FlatBuffer::kFixedShards && fixed_shards_.is_own);
}

void ParamStore::AddOwnMomentum() {
  own_momentum_ = device_.Allocate(layout_->trained_values * kFloatBytes);
}

void ParamStore::AddShardGradients() {
  shard_gradients_ = device_.Allocate(layout_->shard_values * kFloatBytes);
}

void ParamStore::AddGradients(const Allocator& allocator) {
  gradients_ = AllocateTrained(1, allocator);
}

Buffer ParamStore::AllocateTrained(int slots,
                                   const Allocator& allocator) const {
  const int64_t bytes = layout_->trained_values * slots * kFloatBytes;
  Buffer buffer = allocator ? allocator(bytes) : nullptr;
  return buffer ? std::move(buffer) : device_.Allocate(bytes);
}

void ParamStore::Read(int param, int slot, int64_t first,
                      std::span<float> values) const {
  if (layout_->places.at(param).is_packed())
    return ReadPacked(param, first, values);
  device_.Download(Address(param, slot) + first,
                   static_cast<int64_t>(values.size_bytes()), values.data());
}

void ParamStore::Write(int param, int slot, int64_t first,
                       std::span<const float> values) {
  if (layout_->places.at(param).is_packed())
    return WritePacked(param, first, values);
  device_.Upload(values.data(), static_cast<int64_t>(values.size_bytes()),
                 Address(param, slot) + first);
}

// A GPU gives the stretch of memory in which the values are scattered.
void ParamStore::ReadPacked(int param, int64_t first,
                            std::span<float> values) const {
  if (values.empty()) return;
  const ParamLayout::Place& place = layout_->places[param];
  const int64_t width = place.packed.value_bytes();
  const auto* panels = reinterpret_cast<const std::byte*>(Address(param, 0));
  int64_t lowest = 0;
  std::vector<std::byte> copy;
  if (!device_.is_host()) {
    int64_t highest = 0;
    lowest = INT64_MAX;
    ForEachPackedValue(place, first, std::ssize(values),
                       [&](int64_t, int64_t at) {
                         lowest = std::min(lowest, at);
                         highest = std::max(highest, at);
                       });
    copy.resize((highest + 1 - lowest) * width);
    device_.Download(panels + lowest * width, std::ssize(copy), copy.data());
    panels = copy.data();
  }
  ForEachPackedValue(
      place, first, std::ssize(values), [&](int64_t i, int64_t at) {
        values[i] = place.packed.At(panels + (at - lowest) * width, 0, 0);
      });
}

// A GPU gets the array in one piece, once its last value has come.
void ParamStore::WritePacked(int param, int64_t first,
                             std::span<const float> values) {
  const ParamLayout::Place& place = layout_->places[param];
  auto* panels = reinterpret_cast<std::byte*>(Address(param, 0));
  if (!device_.is_host()) {
    staged_.resize(place.packed.bytes());
    panels = staged_.data();
  }
  const auto store = [&](const auto& convert) {
    ForEachPackedValue(
        place, first, std::ssize(values), [&](int64_t i, int64_t at) {
          const auto value = convert(std::bit_cast<uint32_t>(values[i]));
          std::memcpy(panels + at * sizeof(value), &value, sizeof(value));
        });
  };
  if (place.packed.format == WeightFormat::kPanels) {
    store([](uint32_t bits) { return bits; });
  } else {
    store([](uint32_t bits) {
      if ((bits & 0xffff) != 0)
        throw RunError(
            "a weight that was to come from a BF16 file is no bfloat16; check "
            "that the model's files have not changed, and run again");
      return static_cast<uint16_t>(bits >> 16);
    });
  }
  if (device_.is_host() || first + std::ssize(values) < place.count) return;
  device_.Upload(staged_.data(), std::ssize(staged_), Address(param, 0));
  staged_ = std::vector<std::byte>();
}

float* ParamStore::Address(int param, int slot) const {
  const ParamLayout::Place& place = layout_->places.at(param);
  if (place.buffer == FlatBuffer::kTrained)
    return Trained(slot).data() + place.first;
  if (place.buffer == FlatBuffer::kShards)
    return Shards(slot).data() + place.first;
  if (place.buffer == FlatBuffer::kStatistics)
    return Statistics().data() + place.first;
  const FixedBuffer& fixed =
      place.buffer == FlatBuffer::kFixed ? fixed_ : fixed_shards_;
  return reinterpret_cast<float*>(fixed.memory.get()) + place.first;
}

std::span<float> ParamStore::Trained(int slot) const {
  const int64_t count = layout_->trained_values;
  if (slot == 1 && own_momentum_)
    return BufferIn(own_momentum_.get(), 0, count);
  return slot == kGradientSlot ? BufferIn(gradients_.get(), 0, count)
                               : BufferIn(trained_.get(), slot, count);
}

std::span<float> ParamStore::Shards(int slot) const {
  const int64_t count = layout_->shard_values;
  return slot == kGradientSlot ? BufferIn(shard_gradients_.get(), 0, count)
                               : BufferIn(shards_.get(), slot, count);
}

std::span<float> ParamStore::Statistics() const {
  return BufferIn(statistics_.get(), 0, layout_->statistics_values);
}

}  // namespace singa
