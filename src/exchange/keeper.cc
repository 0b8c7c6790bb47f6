#include "exchange/keeper.h"

#include <algorithm>
#include <map>
#include <utility>

namespace singa {
namespace {

class StoreKeeper final : public Keeper {
 public:
  StoreKeeper(const ParamTable& table, Mailbox& mailbox,
              std::vector<ParamStore*> stores)
      : Keeper(table, mailbox), stores_(std::move(stores)) {}

  void Reconcile() override {}

 private:
  void ReadTrained(int /*owner*/, const ArrayPlace& place,
                   std::span<float> values) const override {
    stores_.front()->Read(place.param, place.slot, place.first, values);
  }

  void WriteTrained(int /*owner*/, const ArrayPlace& place,
                    std::span<const float> values) override {
    for (ParamStore* store : stores_) {
      store->Write(place.param, place.slot, place.first, values);
      // Workers that share the store have streams of their own.
      store->device().Synchronize();
    }
  }

  std::vector<ParamStore*> stores_;
};

class ServerKeeper final : public Keeper {
 public:
  ServerKeeper(const ParamTable& table, Mailbox& mailbox, const Chunks& chunks,
               int64_t updates)
      : Keeper(table, mailbox), chunks_(chunks), updates_(updates) {
    for (const TrainedArray& array : chunks.arrays())
      firsts_[{array.owner, array.param}] = array.first;
  }

  // The first round brings every change to its master, and the second brings
  // the result back.
  void Reconcile() override {
    const Topology& topology = mailbox_.nodes().topology();
    for (int round = 0; topology.server_groups > 1 && round < 2; ++round) {
      std::vector<NodeId> servers;
      for (int group = 0; group < topology.server_groups; ++group) {
        for (int index = 0; index < topology.servers_per_group; ++index)
          servers.push_back(mailbox_.nodes().Server({group, index}));
      }
      Ask(servers, {MessageKind::kReconcile}, {});
    }
  }

 private:
  // Sends one message to each of `servers`, and returns the last one's answer.
  Message Ask(const std::vector<NodeId>& servers, const Subject& subject,
              std::span<const std::byte> payload) const {
    for (const NodeId server : servers) mailbox_.Send(server, subject, payload);
    Message answer;
    for (const NodeId server : servers)
      answer = mailbox_.Await(MessageKind::kServed, server);

    return answer;
  }

  // Calls visit(server index, key, part of `values`) for each chunk touched.
  void ForEachPart(int owner, const ArrayPlace& place, auto values,
                   const auto& visit) const {
    int64_t first = firsts_.at({owner, place.param}) + place.first;
    while (!values.empty()) {
      const int64_t chunk = chunks_.ChunkAt(owner, first);
      const int64_t count =
          std::min(std::ssize(values), chunks_.ValuesOf(chunk).end - first);
      visit(chunks_.ServerOf(chunk),
            (place.slot * chunks_.size() + chunk) * chunks_.step() +
                first % chunks_.step(),
            values.first(count));
      values = values.subspan(count);
      first += count;
    }
  }

  void ReadTrained(int owner, const ArrayPlace& place,
                   std::span<float> values) const override {
    ForEachPart(owner, place, values,
                [&](int index, int64_t key, std::span<float> part) {
                  const Message answer =
                      Ask({mailbox_.nodes().Server({0, index})},
                          {MessageKind::kRead, key, std::ssize(part)}, {});
                  std::copy_n(
                      mailbox_.Values<float>(answer, part.size()).begin(),
                      part.size(), part.begin());
                });
  }

  void WriteTrained(int owner, const ArrayPlace& place,
                    std::span<const float> values) override {
    ForEachPart(owner, place, values,
                [&](int index, int64_t key, std::span<const float> part) {
                  std::vector<NodeId> servers(
                      mailbox_.nodes().topology().server_groups);
                  for (int group = 0; group < std::ssize(servers); ++group)
                    servers[group] = mailbox_.nodes().Server({group, index});
                  Ask(servers, {MessageKind::kWrite, key, updates_},
                      std::as_bytes(part));
                });
  }

  const Chunks& chunks_;
  int64_t updates_;
  std::map<std::pair<int, int>, int64_t> firsts_;  // By owner and parameter.
};

// A piece's share of some consecutive values of the whole.
struct Share {
  // Calls copy(place among the whole's values, place among its own, length) for
  // each run.
  void ForEachRun(const auto& copy) const {
    for (int64_t row = first / piece.width * piece.width; row < end;
         row += piece.width) {
      const int64_t from = std::max(first, row + piece.first);
      const int64_t to = std::min(end, row + piece.first + piece.columns);
      if (from < to)
        copy(from - first, piece.CountBefore(from) - place.first, to - from);
    }
  }

  int worker = 0;
  Piece piece;
  int64_t first = 0, end = 0;  // In the whole.
  ArrayPlace place;            // In the piece.
  std::vector<float> values;
};

// Those that are not empty.
std::vector<Share> SharesOf(const StoredParam& stored, const ArrayPlace& whole,
                            size_t count) {
  const int64_t end = whole.first + static_cast<int64_t>(count);
  std::vector<Share> shares;
  for (int worker = 0; worker < stored.holders; ++worker) {
    const Piece piece = stored.PieceOf(worker);
    const int64_t first = piece.CountBefore(whole.first);
    if (const int64_t size = piece.CountBefore(end) - first; size > 0)
      shares.push_back({worker,
                        piece,
                        whole.first,
                        end,
                        {whole.param, whole.slot, first},
                        std::vector<float>(size)});
  }
  return shares;
}

}  // namespace

std::unique_ptr<Keeper> Keeper::OfStores(const ParamTable& table,
                                         Mailbox& mailbox,
                                         std::vector<ParamStore*> stores) {
  return std::make_unique<StoreKeeper>(table, mailbox, std::move(stores));
}

std::unique_ptr<Keeper> Keeper::OfServers(const ParamTable& table,
                                          Mailbox& mailbox,
                                          const Chunks& chunks,
                                          int64_t updates) {
  return std::make_unique<ServerKeeper>(table, mailbox, chunks, updates);
}

void Keeper::Read(int param, int slot, int64_t first,
                  std::span<float> values) const {
  const StoredParam& stored = table_.at(param);
  if (!stored.trained()) {
    std::copy_n(untrained_.begin() + layout_.places[param].first + first,
                values.size(), values.begin());
  } else if (!stored.in_pieces()) {
    ReadTrained(kEveryWorker, {param, slot, first}, values);
  }

  for (Share& share : SharesOf(stored, {param, slot, first}, values.size())) {
    if (serves_pieces()) {
      ReadTrained(share.worker, share.place, share.values);
    } else {
      ReadPiece(mailbox_, share.worker, share.place, share.values);
    }
    share.ForEachRun([&](int64_t in_whole, int64_t in_share, int64_t count) {
      std::copy_n(&share.values[in_share], count, &values[in_whole]);
    });
  }
}

void Keeper::Write(int param, int slot, int64_t first,
                   std::span<const float> values) {
  const StoredParam& stored = table_.at(param);
  if (!stored.trained()) {
    std::copy(values.begin(), values.end(),
              untrained_.begin() + layout_.places[param].first + first);
  } else if (!stored.in_pieces()) {
    WriteTrained(kEveryWorker, {param, slot, first}, values);
  }

  for (Share& share : SharesOf(stored, {param, slot, first}, values.size())) {
    share.ForEachRun([&](int64_t in_whole, int64_t in_share, int64_t count) {
      std::copy_n(&values[in_whole], count, &share.values[in_share]);
    });
    if (serves_pieces()) {
      WriteTrained(share.worker, share.place, share.values);
    } else {
      WritePiece(mailbox_, share.worker, share.place, share.values);
    }
  }
}

}  // namespace singa
