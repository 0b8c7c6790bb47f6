#include "train/record/snapshot.h"

#include <algorithm>
#include <new>

#include "model/checkpoint.h"

namespace singa {

StoreReader::StoreReader(const RunPlan& plan, const ParamArrays& store)
    : store_(store) {
  for (int index = 0; index < std::ssize(plan.params); ++index) {
    const StoredParam& param = plan.params[index];
    for (const int slot : plan.SavedSlots(param)) {
      const std::string name = ArrayName(param.name, slot);
      arrays_[name] = param.spec.shape;
      places_[name] = {index, slot};
    }
  }
}

void StoreReader::Read(const std::string& name, int64_t first,
                       std::span<float> values) const {
  const auto [param, slot] = places_.at(name);
  store_.Read(param, slot, first, values);
}

int64_t Snapshot::Bytes(const JobProto& job, const Topology& topology,
                        const RunPlan& plan, int64_t spare_bytes) {
  const bool saves_under_way = job.checkpoint_freq() > 0 ||
                               job.checkpoint_interval_s() > 0 ||
                               job.has_early_stopping();
  if (!plan.train || !saves_under_way) return 0;
  int64_t bytes = 0;
  for (const StoredParam& param : plan.params) {
    if (plan.SavedSlots(param).empty()) continue;
    // A model is split over processes so that none has to hold it.
    if (param.in_shards() && topology.worker_processes() > 1) return 0;
    bytes += CountValues(param.spec.shape) * kFloatBytes *
             std::ssize(plan.SavedSlots(param));
  }
  // A small pause at the default interval costs less than twice the memory.
  constexpr int64_t kMostUnasked = 256 << 20;
  if (bytes > kMostUnasked && job.checkpoint_freq() == 0 &&
      !job.has_checkpoint_interval_s() && !job.has_early_stopping())
    return 0;
  // The needs are an estimate, and speed is not worth running out of memory.
  return bytes <= spare_bytes / 2 ? bytes : 0;
}

bool Snapshot::Take() {
  try {
    for (const auto& [name, shape] : arrays())
      values_[name].resize(CountValues(shape));
  } catch (const std::bad_alloc&) {
    values_.clear();
    return false;
  }
  // Parts of an array may have to fit a message.
  constexpr int64_t kPartValues = 1 << 18;
  for (auto& [name, values] : values_) {
    const int64_t count = std::ssize(values);
    for (int64_t first = 0; first < count; first += kPartValues)
      source_.Read(name, first,
                   std::span(values).subspan(
                       first, std::min(count - first, kPartValues)));
  }
  return true;
}

void Snapshot::Read(const std::string& name, int64_t first,
                    std::span<float> values) const {
  std::copy_n(values_.at(name).begin() + first, values.size(), values.begin());
}

}  // namespace singa
