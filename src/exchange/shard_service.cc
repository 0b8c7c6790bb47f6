#include "exchange/shard_service.h"

#include <algorithm>
#include <vector>

namespace singa {
namespace {

constexpr int kMostSlots = 3;

Message Ask(Mailbox& mailbox, int worker, MessageKind kind,
            const ArrayPlace& place, std::span<const std::byte> payload) {
  const NodeId node = mailbox.nodes().Worker({0, worker});
  mailbox.Send(
      node, {kind, int64_t{place.param} * kMostSlots + place.slot, place.first},
      payload);
  return mailbox.Await(MessageKind::kServed, node);
}

}  // namespace

void ReadShard(Mailbox& mailbox, int worker, const ArrayPlace& place,
               std::span<float> values) {
  const int64_t count = std::ssize(values);
  const Message answer = Ask(mailbox, worker, MessageKind::kReadShard, place,
                             std::as_bytes(std::span(&count, 1)));
  std::copy_n(mailbox.Values<float>(answer, values.size()).begin(), count,
              values.begin());
}

void WriteShard(Mailbox& mailbox, int worker, const ArrayPlace& place,
                std::span<const float> values) {
  Ask(mailbox, worker, MessageKind::kWriteShard, place, std::as_bytes(values));
}

bool ServeShard(Mailbox& mailbox, const Message& message, ParamStore& store) {
  const bool writes = KindOf(message) == MessageKind::kWriteShard;
  if (!writes && KindOf(message) != MessageKind::kReadShard) return false;
  const auto param = static_cast<int>(message.header.key / kMostSlots);
  const auto slot = static_cast<int>(message.header.key % kMostSlots);
  const int64_t first = message.header.number;
  const int64_t count = writes ? std::ssize(message.As<float>())
                               : mailbox.Values<int64_t>(message, 1)[0];
  mailbox.Require(store.HasShard(param, slot) && first >= 0 && count >= 0 &&
                      count <= store.Count(param) - first,
                  message);

  std::vector<float> read(writes ? 0 : count);
  if (writes) {
    store.Write(param, slot, first, message.As<float>());
  } else {
    store.Read(param, slot, first, read);
  }
  mailbox.Send(message.header.from, {MessageKind::kServed},
               std::as_bytes(std::span(read)));
  return true;
}

}  // namespace singa
