#include "exchange/global_params.h"

#include <algorithm>
#include <numeric>

#include "optim/outer_step.h"

namespace singa {
namespace {

void Negate(std::span<float> values) {
  for (float& value : values) value = 0 - value;  // Keeps zeros positive.
}

// A shard's part of some consecutive values of the whole array.
struct ShardRun {
  // Calls copy(offset among the whole's values, offset in `values`, length) for
  // each run.
  void ForEachRun(const auto& copy) const {
    for (int64_t row = first / shard.width * shard.width; row < end;
         row += shard.width) {
      const int64_t from = std::max(first, row + shard.first);
      const int64_t to = std::min(end, row + shard.first + shard.columns);
      if (from < to)
        copy(from - first, shard.CountBefore(from) - place.first, to - from);
    }
  }

  int worker = 0;
  Shard shard;
  int64_t first = 0, end = 0;  // In the whole array.
  ArrayPlace place;            // In the shard.
  std::vector<float> values;
};

// The shards' non-empty parts of `count` values from `whole` on.
std::vector<ShardRun> ShardRunsOf(const StoredParam& stored,
                                  const ArrayPlace& whole, size_t count) {
  const int64_t end = whole.first + static_cast<int64_t>(count);
  std::vector<ShardRun> runs;
  for (int worker = 0; worker < stored.holders; ++worker) {
    const Shard shard = stored.ShardOf(worker);
    const int64_t first = shard.CountBefore(whole.first);
    if (const int64_t size = shard.CountBefore(end) - first; size > 0)
      runs.push_back({worker,
                      shard,
                      whole.first,
                      end,
                      {whole.param, whole.slot, first},
                      std::vector<float>(size)});
  }
  return runs;
}

}  // namespace

GlobalParams::GlobalParams(const ParamTable& table, Mailbox& mailbox,
                           int workers, const Buckets& buckets, int64_t updates,
                           ParamStore* store)
    : table_(table),
      mailbox_(mailbox),
      buckets_(buckets),
      outer_(buckets.DealtTo(mailbox.nodes().topology().servers_per_group)),
      updates_(updates),
      store_(store),
      layout_(table),
      statistics_(layout_.statistics_values),
      owners_(workers) {
  std::iota(owners_.begin(), owners_.end(), 0);
  for (const TrainedArray& array : buckets.arrays())
    firsts_[{array.owner, array.param}] = array.first;
}

// The first round brings every change to its master, and the second brings the
// result back.
void GlobalParams::SyncServerGroups() {
  const Topology& topology = mailbox_.nodes().topology();
  if (topology.server_groups < 2) return;
  std::vector<NodeId> servers(topology.servers());
  std::iota(servers.begin(), servers.end(), mailbox_.nodes().Server({0, 0}));
  for (int round = 0; round < 2; ++round)
    mailbox_.Ask(servers, {MessageKind::kSyncServerGroups});
}

void GlobalParams::ForEachPart(int owner, const ArrayPlace& place, auto values,
                               const auto& visit) const {
  const NodeMap& nodes = mailbox_.nodes();
  const bool is_outer = place.slot >= kOuterSlot;
  const bool with_workers = nodes.topology().sharded && !is_outer;
  std::vector<NodeId> holders(std::max(nodes.topology().server_groups, 1));
  int64_t first = firsts_.at({owner, place.param}) + place.first;
  while (!values.empty()) {
    const int64_t bucket = buckets_.BucketAt(owner, first);
    const int64_t count =
        std::min(std::ssize(values), buckets_.ValuesOf(bucket).end - first);
    for (MemberId id{0, (is_outer ? outer_ : buckets_).ServerOf(bucket)};
         id.group < std::ssize(holders); ++id.group)
      holders[id.group] = with_workers ? nodes.Worker(id) : nodes.Server(id);
    visit(
        holders,
        (place.slot % kOuterSlot * buckets_.size() + bucket) * buckets_.step() +
            first % buckets_.step(),
        values.first(count));
    values = values.subspan(count);
    first += count;
  }
}

void GlobalParams::ReadTrained(int owner, const ArrayPlace& place,
                               std::span<float> values) const {
  if (store_ != nullptr)
    return store_->Read(place.param, place.slot, place.first, values);
  const auto read = [&](std::span<const NodeId> holders, int64_t key,
                        std::span<float> part) {
    const Message answer = mailbox_.Ask(
        holders.first(1), {MessageKind::kRead, key, std::ssize(part)});
    std::ranges::copy(mailbox_.Values<float>(answer, part.size()),
                      part.begin());
  };
  ForEachPart(owner, place, values, read);
}

void GlobalParams::WriteTrained(int owner, const ArrayPlace& place,
                                std::span<const float> values) {
  if (store_ != nullptr) {
    store_->Write(place.param, place.slot, place.first, values);
    // Workers that share the store have streams of their own.
    return store_->device().Synchronize();
  }
  const auto write = [&](std::span<const NodeId> holders, int64_t key,
                         std::span<const float> part) {
    mailbox_.Ask(holders, {MessageKind::kWrite, key, updates_},
                 std::as_bytes(part));
  };
  ForEachPart(owner, place, values, write);
  // The outer weights follow the weights, unless they are written after them.
  if (place.slot == 0 && mailbox_.nodes().topology().local_steps > 0)
    ForEachPart(owner, {place.param, kOuterSlot, place.first}, values, write);
}

void GlobalParams::AdoptOuterWeights() {
  constexpr int64_t kMostValues = 1 << 18;
  std::vector<float> values;
  for (int param = 0; param < std::ssize(table_); ++param) {
    const int64_t count =
        table_[param].trained() ? CountValues(table_[param].spec.shape) : 0;
    for (int64_t first = 0; first < count; first += kMostValues) {
      values.resize(std::min(kMostValues, count - first));
      Read(param, kOuterSlot, first, values);
      Write(param, 0, first, values);
    }
  }
}

bool GlobalParams::HasFixed() const {
  return std::ranges::any_of(table_, &StoredParam::fixed);
}

void GlobalParams::Read(int param, int slot, int64_t first,
                        std::span<float> values) const {
  const StoredParam& stored = table_.at(param);
  if (!IsTrained(stored.spec.role)) {
    std::copy_n(statistics_.begin() + layout_.places[param].first + first,
                values.size(), values.begin());
  } else if (!stored.in_shards() && stored.fixed()) {
    ReadShard(mailbox_, 0, {param, slot, first}, values);
  } else if (!stored.in_shards()) {
    ReadTrained(kEveryWorker, {param, slot, first}, values);
  }

  for (ShardRun& run :
       ShardRunsOf(stored, {param, slot, first}, values.size())) {
    if (IsServed(stored)) {
      ReadTrained(run.worker, run.place, run.values);
    } else {
      ReadShard(mailbox_, run.worker, run.place, run.values);
    }
    run.ForEachRun([&](int64_t in_whole, int64_t in_run, int64_t count) {
      std::copy_n(&run.values[in_run], count, &values[in_whole]);
    });
  }
  if (negates_momentum_ && slot == 1) Negate(values);
}

void GlobalParams::Write(int param, int slot, int64_t first,
                         std::span<const float> values) {
  std::vector<float> negated;
  if (negates_momentum_ && slot == 1) {
    negated.assign(values.begin(), values.end());
    Negate(negated);
    values = negated;
  }
  const StoredParam& stored = table_.at(param);
  if (!IsTrained(stored.spec.role)) {
    std::copy(values.begin(), values.end(),
              statistics_.begin() + layout_.places[param].first + first);
  } else if (!stored.in_shards() && stored.fixed()) {
    WriteFixed(mailbox_, owners_, {param, slot, first}, values);
  } else if (!stored.in_shards()) {
    WriteTrained(kEveryWorker, {param, slot, first}, values);
  }

  for (ShardRun& run :
       ShardRunsOf(stored, {param, slot, first}, values.size())) {
    run.ForEachRun([&](int64_t in_whole, int64_t in_run, int64_t count) {
      std::copy_n(&values[in_whole], count, &run.values[in_run]);
    });
    if (IsServed(stored)) {
      WriteTrained(run.worker, run.place, run.values);
    } else {
      WriteShard(mailbox_, run.worker, run.place, run.values);
    }
  }
}

}  // namespace singa
