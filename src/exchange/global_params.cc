#include "exchange/global_params.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "optim/outer_slots.h"

namespace singa {
namespace {

class ParamsInStore final : public GlobalParams {
 public:
  ParamsInStore(const ParamTable& table, Mailbox& mailbox, int workers,
                ParamStore& store)
      : GlobalParams(table, mailbox, workers), store_(store) {}

 private:
  void ReadTrained(int /*owner*/, const ArrayPlace& place,
                   std::span<float> values) const override {
    store_.Read(place.param, place.slot, place.first, values);
  }

  void WriteTrained(int /*owner*/, const ArrayPlace& place,
                    std::span<const float> values) override {
    store_.Write(place.param, place.slot, place.first, values);
    // Workers that share the store have streams of their own.
    store_.device().Synchronize();
  }

  ParamStore& store_;
};

class ParamsOnServers final : public GlobalParams {
 public:
  ParamsOnServers(const ParamTable& table, Mailbox& mailbox, int workers,
                  const Buckets& buckets, int64_t updates)
      : GlobalParams(table, mailbox, workers),
        buckets_(buckets),
        outer_(buckets.DealtTo(mailbox.nodes().topology().servers_per_group)),
        updates_(updates) {
    for (const TrainedArray& array : buckets.arrays())
      firsts_[{array.owner, array.param}] = array.first;
  }

  // The first round brings every change to its master, and the second brings
  // the result back.
  void SyncServerGroups() override {
    const Topology& topology = mailbox_.nodes().topology();
    for (int round = 0; topology.server_groups > 1 && round < 2; ++round) {
      std::vector<NodeId> servers;
      for (int group = 0; group < topology.server_groups; ++group) {
        for (int index = 0; index < topology.servers_per_group; ++index)
          servers.push_back(mailbox_.nodes().Server({group, index}));
      }
      Ask(servers, {MessageKind::kSyncServerGroups}, {});
    }
  }

 private:
  // The nodes that hold a slot of `bucket`, one for each copy.
  [[nodiscard]] std::vector<NodeId> Holders(int64_t bucket, int slot) const {
    const NodeMap& nodes = mailbox_.nodes();
    if (slot >= kOuterSlot) return {nodes.Server({0, outer_.ServerOf(bucket)})};
    const int index = buckets_.ServerOf(bucket);
    if (nodes.topology().sharded) return {nodes.Worker({0, index})};
    std::vector<NodeId> holders(nodes.topology().server_groups);
    for (int group = 0; group < std::ssize(holders); ++group)
      holders[group] = nodes.Server({group, index});
    return holders;
  }

  // Sends one message to each of `servers`, and returns the last one's answer.
  Message Ask(const std::vector<NodeId>& servers, const Subject& subject,
              std::span<const std::byte> payload) const {
    for (const NodeId server : servers) mailbox_.Send(server, subject, payload);
    Message answer;
    for (const NodeId server : servers)
      answer = mailbox_.Await(MessageKind::kServed, server);

    return answer;
  }

  // Calls visit(holders, key, part of `values`) for each bucket touched.
  void ForEachPart(int owner, const ArrayPlace& place, auto values,
                   const auto& visit) const {
    int64_t first = firsts_.at({owner, place.param}) + place.first;
    while (!values.empty()) {
      const int64_t bucket = buckets_.BucketAt(owner, first);
      const int64_t count =
          std::min(std::ssize(values), buckets_.ValuesOf(bucket).end - first);
      visit(Holders(bucket, place.slot),
            (place.slot % kOuterSlot * buckets_.size() + bucket) *
                    buckets_.step() +
                first % buckets_.step(),
            values.first(count));
      values = values.subspan(count);
      first += count;
    }
  }

  void ReadTrained(int owner, const ArrayPlace& place,
                   std::span<float> values) const override {
    ForEachPart(owner, place, values,
                [&](const std::vector<NodeId>& holders, int64_t key,
                    std::span<float> part) {
                  const Message answer =
                      Ask({holders.front()},
                          {MessageKind::kRead, key, std::ssize(part)}, {});
                  std::copy_n(
                      mailbox_.Values<float>(answer, part.size()).begin(),
                      part.size(), part.begin());
                });
  }

  void WriteTrained(int owner, const ArrayPlace& place,
                    std::span<const float> values) override {
    ForEachPart(owner, place, values,
                [&](const std::vector<NodeId>& holders, int64_t key,
                    std::span<const float> part) {
                  Ask(holders, {MessageKind::kWrite, key, updates_},
                      std::as_bytes(part));
                });
    // The outer weights follow the weights, unless they are written after them.
    if (place.slot == 0 && mailbox_.nodes().topology().local_steps > 0)
      WriteTrained(owner, {place.param, kOuterSlot, place.first}, values);
  }

  const Buckets& buckets_;
  Buckets outer_;
  int64_t updates_;
  std::map<std::pair<int, int>, int64_t> firsts_;  // By owner and parameter.
};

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

std::unique_ptr<GlobalParams> GlobalParams::OfStore(const ParamTable& table,
                                                    Mailbox& mailbox,
                                                    int workers,
                                                    ParamStore& store) {
  return std::make_unique<ParamsInStore>(table, mailbox, workers, store);
}

std::unique_ptr<GlobalParams> GlobalParams::OfServers(const ParamTable& table,
                                                      Mailbox& mailbox,
                                                      int workers,
                                                      const Buckets& buckets,
                                                      int64_t updates) {
  return std::make_unique<ParamsOnServers>(table, mailbox, workers, buckets,
                                           updates);
}

GlobalParams::GlobalParams(const ParamTable& table, Mailbox& mailbox,
                           int workers)
    : mailbox_(mailbox),
      table_(table),
      layout_(table),
      statistics_(layout_.statistics_values),
      owners_(workers) {
  std::iota(owners_.begin(), owners_.end(), 0);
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
