#include "exchange/group_link.h"

#include <algorithm>

namespace singa {
namespace {

// Calls visit(part) for each part of `values` that makes one message. A part
// stays in the cache on its way, and the receiver copies one while the next
// travels.
void ForEachMessage(auto values, const auto& visit) {
  constexpr size_t kMostValues = 1 << 17;
  for (size_t first = 0; first < values.size(); first += kMostValues)
    visit(values.subspan(first, std::min(kMostValues, values.size() - first)));
}

}  // namespace

void GroupLink::Send(int worker, std::span<const float> values, bool exact) {
  const NodeId peer = mailbox_.nodes().Worker({group_, worker});
  ForEachMessage(values, [&](std::span<const float> part) {
    if (!device_.is_host()) {
      staged_.resize(part.size());
      device_.Download(part.data(), std::ssize(std::as_bytes(part)),
                       staged_.data());
      part = staged_;
    }
    if (exact) {
      mailbox_.Send(peer, {MessageKind::kValues}, std::as_bytes(part));
    } else {
      mailbox_.SendFloats(peer, {MessageKind::kValues}, part);
    }
  });
}

void GroupLink::Receive(int worker, std::span<float> values) {
  const NodeId peer = mailbox_.nodes().Worker({group_, worker});
  ForEachMessage(values, [&](std::span<float> part) {
    const Message message = mailbox_.Await(MessageKind::kValues, peer);
    device_.Upload(mailbox_.Floats(message, part.size(), staged_).data(),
                   std::ssize(std::as_bytes(part)), part.data());
  });
}

}  // namespace singa
