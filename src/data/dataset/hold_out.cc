#include "data/dataset/hold_out.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "data/dataset/statistics.h"

namespace singa {
namespace {

using Hashes = std::vector<uint64_t>;  // By sample.

// Later times give smaller hashes, and a missing time the largest.
uint64_t HashOfTime(double time) {
  if (std::isnan(time)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(time + 0.0);
  return time < 0 ? bits : INT64_MAX - bits;
}

// Adds the hash of each sample, or of its group, to `hashes`. Returns the
// labels.
std::vector<int32_t> AddHashes(const DataSet& data, uint64_t seed,
                               Hashes& hashes) {
  const DataSummary& summary = data.summary();
  std::vector<int32_t> labels;
  std::vector<std::byte> scratch;
  std::vector<float> values(CountValues(summary.shape));
  auto group_end = summary.group_ends.begin();
  for (int64_t first = 0; first < summary.samples;) {
    const int64_t end = summary.group_ends.empty() ? first + 1 : *group_end++;
    uint64_t hash = seed;
    for (int64_t index = first; index < end; ++index) {
      const Sample sample = data.Get(index, scratch);
      hash = HashValues(sample, hash, values);
      if (summary.labels) labels.push_back(sample.label);
    }
    for (; first < end; ++first) hashes[first] += hash;
  }
  return labels;
}

// Lets the column that the rule names decide. A row of no group stands alone.
void HashKeys(const std::vector<double>& keys, const HoldOutRule& rule,
              Hashes& hashes) {
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!rule.time_column.empty()) {
      hashes[i] = HashOfTime(keys[i]);
    } else if (!std::isnan(keys[i])) {
      hashes[i] = RandomKey(rule.seed).Bits(std::bit_cast<uint64_t>(keys[i]));
    }
  }
}

// The limit that holds out `share` of the samples, or as nearly as copies
// allow.
uint64_t LimitFor(Hashes hashes, float share) {
  const int64_t samples = std::ssize(hashes);
  const int64_t wanted = std::llround(share * static_cast<double>(samples));
  if (wanted == 0) return 0;
  std::nth_element(hashes.begin(), hashes.begin() + wanted - 1, hashes.end());
  const uint64_t limit = hashes[wanted - 1];
  const int64_t without =
      std::count_if(hashes.begin(), hashes.end(),
                    [&](uint64_t hash) { return hash < limit; });
  const int64_t with =
      without + std::count(hashes.begin(), hashes.end(), limit);
  const bool takes_copies =
      without == 0 || wanted == samples ||
      (with < samples && with - wanted <= wanted - without);
  return takes_copies ? limit : limit - 1;
}

bool IsHeldOut(uint64_t hash, const HoldOutRule& rule) {
  return hash <= rule.limit &&
         !std::binary_search(rule.exempt.begin(), rule.exempt.end(), hash);
}

// One hash for each class that is held out entirely.
Hashes OfUntrainedClasses(const Hashes& hashes,
                          const std::vector<int32_t>& labels,
                          const HoldOutRule& rule) {
  std::map<int32_t, std::pair<bool, uint64_t>>
      classes;  // Is it trained on; a hash.
  for (size_t i = 0; i < labels.size(); ++i) {
    auto& own = classes[labels[i]];
    own = std::max(own, {!IsHeldOut(hashes[i], rule), hashes[i]});
  }
  Hashes found;
  for (const auto& [label, own] : classes) {
    if (!own.first) found.push_back(own.second);
  }
  return found;
}

}  // namespace

// No result depends on the order of `sets`, as each of them asks for itself.
Subset HoldOut(std::span<const DataSet* const> sets, float share,
               bool keeps_classes, HoldOutRule& rule) {
  Hashes hashes(sets.front()->summary().samples);
  std::vector<std::vector<int32_t>> labels;
  for (const DataSet* data : sets)
    labels.push_back(AddHashes(*data, rule.seed, hashes));
  for (const DataSet* data : sets)
    HashKeys(data->summary().split_keys, rule, hashes);
  // A line in time moves on with the data, or else new rows would all be beyond
  // it.
  if (std::exchange(rule.share, share) != share || !rule.time_column.empty())
    rule.limit = std::min(rule.limit, LimitFor(hashes, share));

  std::set<uint64_t> exempt(rule.exempt.begin(), rule.exempt.end());
  for (size_t i = 0; keeps_classes && i < labels.size(); ++i) {
    for (const uint64_t hash : OfUntrainedClasses(hashes, labels[i], rule))
      exempt.insert(hash);
  }
  rule.exempt.assign(exempt.begin(), exempt.end());

  std::vector<int64_t> held;
  for (int64_t index = 0; index < std::ssize(hashes); ++index) {
    if (IsHeldOut(hashes[index], rule)) held.push_back(index);
  }
  return Subset::Listed(std::ssize(hashes), std::move(held));
}

}  // namespace singa
