#include "exchange/shard_service.h"

#include <algorithm>
#include <array>
#include <vector>

namespace singa {
namespace {

constexpr int kMostSlots = 3;

Subject SubjectOf(MessageKind kind, const ArrayPlace& place) {
  return {kind, int64_t{place.param} * kMostSlots + place.slot, place.first};
}

void ReadFrom(Mailbox& mailbox, NodeId node, const ArrayPlace& place,
              std::span<float> values) {
  const int64_t count = std::ssize(values);
  const Message answer =
      mailbox.Ask({&node, 1}, SubjectOf(MessageKind::kReadShard, place),
                  std::as_bytes(std::span(&count, 1)));
  std::copy_n(mailbox.Values<float>(answer, values.size()).begin(), count,
              values.begin());
}

}  // namespace

void ReadShard(Mailbox& mailbox, int worker, const ArrayPlace& place,
               std::span<float> values) {
  ReadFrom(mailbox, mailbox.nodes().Worker({0, worker}), place, values);
}

void WriteShard(Mailbox& mailbox, int worker, const ArrayPlace& place,
                std::span<const float> values) {
  mailbox.Ask(std::array{mailbox.nodes().Worker({0, worker})},
              SubjectOf(MessageKind::kWriteShard, place),
              std::as_bytes(values));
}

void WriteFixed(Mailbox& mailbox, std::vector<int>& workers,
                const ArrayPlace& place, std::span<const float> values) {
  const NodeMap& nodes = mailbox.nodes();
  for (const int worker : workers)
    mailbox.Send(nodes.Worker({0, worker}),
                 SubjectOf(MessageKind::kWriteShard, place),
                 std::as_bytes(values));
  std::erase_if(workers, [&](int worker) {
    return mailbox.Await(MessageKind::kServed, nodes.Worker({0, worker}))
               .header.key != 0;
  });
}

void FetchFixed(Mailbox& mailbox, ParamStore& store) {
  constexpr int64_t kMostValues = 1 << 18;
  std::vector<float> values;
  for (int param = 0; param < std::ssize(store.layout().places); ++param) {
    const int64_t count = store.OwnsFixed(param) ? store.Count(param) : 0;
    for (int64_t first = 0; first < count; first += kMostValues) {
      values.resize(std::min(kMostValues, count - first));
      ReadFrom(mailbox, NodeMap::Main(0), {param, 0, first}, values);
      store.Write(param, 0, first, values);
    }
  }
}

void RelayFixed(Mailbox& mailbox, const Message& request) {
  const NodeMap& nodes = mailbox.nodes();
  const Header& header = request.header;
  const Message answer = mailbox.Ask(
      std::array{nodes.Worker({0, nodes.WorkerAt(header.from).index})},
      {MessageKind::kReadShard, header.key, header.number}, request.payload);
  mailbox.Send(header.from, {MessageKind::kServed}, answer.payload);
}

bool ServeShard(Mailbox& mailbox, const Message& message, ParamStore& store) {
  const bool writes = KindOf(message) == MessageKind::kWriteShard;
  if (!writes && KindOf(message) != MessageKind::kReadShard) return false;
  const auto param = static_cast<int>(message.header.key / kMostSlots);
  const auto slot = static_cast<int>(message.header.key % kMostSlots);
  const int64_t first = message.header.number;
  const int64_t count = writes ? std::ssize(message.As<float>())
                               : mailbox.Values<int64_t>(message, 1)[0];
  mailbox.Require(store.HasShardOrFixed(param, slot) && first >= 0 &&
                      count >= 0 && count <= store.Count(param) - first,
                  message);

  std::vector<float> read(writes ? 0 : count);
  const bool owns =
      store.OwnsFixed(param) ||
      store.layout().places[param].buffer == ParamLayout::FlatBuffer::kShards;
  if (!writes) store.Read(param, slot, first, read);
  if (writes && owns) store.Write(param, slot, first, message.As<float>());
  mailbox.Send(message.header.from, {MessageKind::kServed, owns ? 0 : 1},
               std::as_bytes(std::span(read)));
  return true;
}

BucketPart ServeBucket(Mailbox& mailbox, const Message& message,
                       BucketStore& store) {
  const Buckets& buckets = store.buckets();
  const Header& header = message.header;
  const int64_t each_slot = buckets.size() * buckets.step();
  mailbox.Require(header.key >= 0 && header.key < store.slots() * each_slot,
                  message);
  const auto slot = static_cast<int>(header.key / each_slot);
  const int64_t bucket = header.key % each_slot / buckets.step();
  const int64_t first = header.key % buckets.step();
  const bool writes = KindOf(message) == MessageKind::kWrite;
  const int64_t count =
      writes ? std::ssize(message.As<float>()) : header.number;
  mailbox.Require(store.Holds(bucket) && count >= 0 &&
                      count <= buckets.ValuesOf(bucket).size() - first,
                  message);

  std::vector<float> read(writes ? 0 : count);
  if (writes) {
    store.Write(bucket, slot, first, message.As<float>());
    store.Version(bucket) = header.number;
  } else {
    store.Read(bucket, slot, first, read);
  }
  mailbox.Send(header.from, {MessageKind::kServed},
               std::as_bytes(std::span(read)));
  return {bucket, slot, first, count};
}

}  // namespace singa
