#include "exchange/group_collective.h"

#include <algorithm>

namespace singa {

void GroupCollective::Sum(double* values, int64_t count) {
  // Up to this many workers send all to all, in one hop. With more, the
  // messages would cost more than a second hop through the first worker.
  constexpr int kMostForOneHop = 4;
  const std::span<double> terms(values, count);
  if (workers_ <= kMostForOneHop) {
    SendToAll(terms);
    AddFromAll(terms);
  } else if (self_.index == 0) {
    AddFromAll(terms);
    SendToAll(terms);
  } else {
    mailbox_.Send(Peer(0), {MessageKind::kTerms}, std::as_bytes(terms));
    const Message sum = mailbox_.Await(MessageKind::kTerms, Peer(0));
    std::copy_n(mailbox_.Values<double>(sum, count).begin(), count, values);
  }
}

void GroupCollective::SendToAll(std::span<const double> values) {
  for (int index = 0; index < workers_; ++index) {
    if (index != self_.index)
      mailbox_.Send(Peer(index), {MessageKind::kTerms}, std::as_bytes(values));
  }
}

void GroupCollective::AddFromAll(std::span<double> values) {
  own_.assign(values.begin(), values.end());
  std::fill(values.begin(), values.end(), 0);
  const auto add = [&](std::span<const double> terms) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += terms[i];
  };
  for (int index = 0; index < workers_; ++index) {
    if (index == self_.index) {
      add(own_);
    } else {
      add(mailbox_.Values<double>(
          mailbox_.Await(MessageKind::kTerms, Peer(index)), values.size()));
    }
  }
}

}  // namespace singa
