#include "exchange/message_group.h"

#include <algorithm>
#include <utility>

#include "exchange/bucket_store.h"

namespace singa {
namespace {

// Calls visit(part) for each part of `values` that makes one message. A part
// stays in the cache on its way, and the receiver copies one while the next
// travels.
void ForEachMessage(std::span<float> values, const auto& visit) {
  constexpr size_t kMostValues = 1 << 17;
  for (size_t first = 0; first < values.size(); first += kMostValues)
    visit(values.subspan(first, std::min(kMostValues, values.size() - first)));
}

int64_t SizeInBytes(auto values) { return std::ssize(std::as_bytes(values)); }

}  // namespace

std::span<const float> MessageGroup::OnHost(std::span<const float> values) {
  if (gpu_ == nullptr) return values;
  floats_.resize(values.size());
  gpu_->Download(values.data(), SizeInBytes(values), floats_.data());
  return floats_;
}

void MessageGroup::Store(std::span<const float> from, std::span<float> to) {
  if (gpu_ != nullptr)
    return gpu_->Upload(from.data(), SizeInBytes(to), to.data());
  std::ranges::copy(from, to.begin());
}

void MessageGroup::Sum(double* values, int64_t count) {
  // Up to this many workers send all to all, in one hop. With more, the
  // messages would cost more than a second hop through the first worker.
  constexpr int kMostForOneHop = 4;
  std::span<double> terms(values, count);
  if (gpu_ != nullptr) {
    terms_.resize(count);
    terms = terms_;
    gpu_->Download(values, SizeInBytes(terms), terms.data());
  }
  if (workers_ <= kMostForOneHop) {
    SendToAll(terms);
    AddFromAll(terms);
  } else if (rank() == 0) {
    AddFromAll(terms);
    SendToAll(terms);
  } else {
    mailbox_.Send(Peer(0), {MessageKind::kTerms}, std::as_bytes(terms));
    const Message sum = mailbox_.Await(MessageKind::kTerms, Peer(0));
    std::ranges::copy(mailbox_.Values<double>(sum, count), terms.begin());
  }
  if (gpu_ != nullptr) gpu_->Upload(terms.data(), SizeInBytes(terms), values);
}

void MessageGroup::SendToAll(std::span<const double> values) {
  for (int index = 0; index < workers_; ++index) {
    if (index != rank())
      mailbox_.Send(Peer(index), {MessageKind::kTerms}, std::as_bytes(values));
  }
}

void MessageGroup::AddFromAll(std::span<double> values) {
  own_terms_.assign(values.begin(), values.end());
  std::ranges::fill(values, 0);
  const auto add = [&](std::span<const double> terms) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += terms[i];
  };
  for (int index = 0; index < workers_; ++index) {
    if (index == rank()) {
      add(own_terms_);
    } else {
      add(mailbox_.Values<double>(
          mailbox_.Await(MessageKind::kTerms, Peer(index)), values.size()));
    }
  }
}

void MessageGroup::Trade(std::span<const Parcel> sends,
                         std::span<const Parcel> receives) {
  const Subject subject{MessageKind::kValues};
  for (const Parcel& parcel : sends) {
    const NodeId peer = Peer(parcel.worker);
    ForEachMessage(parcel.values, [&](std::span<float> part) {
      if (!parcel.exact)
        return mailbox_.SendFloats(peer, subject, OnHost(part));
      mailbox_.Send(peer, subject, std::as_bytes(OnHost(part)));
    });
  }
  for (const Parcel& parcel : receives) {
    ForEachMessage(parcel.values, [&](std::span<float> part) {
      const Message message = mailbox_.Await(subject.kind, Peer(parcel.worker));
      Store(mailbox_.Floats(message, part.size(), floats_), part);
    });
  }
}

// A GPU's values are copied beside its later work, and sent once they are here.
ProcessGroup::Transfer MessageGroup::ReduceScatter(std::span<float> values,
                                                   int64_t slice) {
  if (is_alone()) return kNoTransfer;
  Pending scatter{MessageKind::kGradient, values, values, slice};
  if (gpu_ == nullptr) {
    SendSlices(scatter);
  } else {
    Staging& staging = staging_[values.data()];
    if (!staging.copy)
      staging = {gpu_->AllocatePinned(SizeInBytes(values)),
                 gpu_->NewSideCopy()};
    scatter.on_host = {reinterpret_cast<float*>(staging.memory.get()),
                       values.size()};
    scatter.unsent = staging.copy.get();
    staging.copy->Start(values.data(), SizeInBytes(values),
                        staging.memory.get());
  }
  return pending_.emplace(++started_, std::move(scatter)).first->first;
}

// Even an empty slice is sent, so that no owner can finish before a worker has
// done with the values.
void MessageGroup::SendSlices(const Pending& scatter) {
  for (int distance = 1; distance < workers_; ++distance) {
    const int owner = (rank() + distance) % workers_;
    mailbox_.SendZeroCopy(
        Peer(owner), {scatter.kind},
        std::as_bytes(Slice(scatter.on_host, scatter.slice, owner)));
  }
}

ProcessGroup::Transfer MessageGroup::AllGather(std::span<float> values,
                                               int64_t slice) {
  if (is_alone()) return kNoTransfer;
  const std::span<float> own = Slice(values, slice, rank());
  const auto bytes = std::as_bytes(own.empty() ? own : OnHost(own));
  for (int distance = 1; distance < workers_; ++distance) {
    const NodeId peer = Peer((rank() + distance) % workers_);
    if (gpu_ == nullptr) {
      mailbox_.SendZeroCopy(peer, {MessageKind::kWeights}, bytes);
    } else {
      mailbox_.Send(peer, {MessageKind::kWeights}, bytes);
    }
  }
  pending_.emplace(++started_,
                   Pending{MessageKind::kWeights, values, {}, slice});
  return started_;
}

bool MessageGroup::Advance(Transfer last, bool wait) {
  // The other workers may be waiting for these sends.
  for (auto& [transfer, each] : pending_) {
    if (gpu_ == nullptr) break;
    if (each.unsent == nullptr) continue;
    if (!(wait && transfer <= last) && !each.unsent->IsDone()) break;
    std::exchange(each.unsent, nullptr)->Wait();
    SendSlices(each);
  }
  const Pending& wanted = pending_.at(last);
  for (auto& [transfer, each] : pending_) {
    if (transfer > last) break;
    while (each.kind == wanted.kind && std::ssize(each.received) < workers_) {
      const auto from = static_cast<int>(each.received.size());
      std::optional<Message> message = Message();
      if (from != rank())
        message = wait ? mailbox_.Await(each.kind, Peer(from))
                       : mailbox_.Poll(each.kind, Peer(from));
      if (!message) return false;
      each.received.push_back(std::move(*message));
    }
  }
  return wanted.unsent == nullptr;
}

bool MessageGroup::IsDone(Transfer transfer) {
  return transfer == kNoTransfer || Advance(transfer, /*wait=*/false);
}

void MessageGroup::Wait(Transfer transfer) {
  if (transfer == kNoTransfer) return;
  Advance(transfer, /*wait=*/true);
  const Pending done = std::move(pending_.extract(transfer).mapped());
  const bool gathers = done.kind == MessageKind::kWeights;
  std::vector<const float*> terms;
  for (int from = 0; from < workers_; ++from) {
    const std::span<float> slice =
        Slice(done.values, done.slice, gathers ? from : rank());
    const std::span<const float> values =
        from == rank()
            ? Slice(done.on_host, done.slice, from)
            : mailbox_.Values<float>(done.received[from], slice.size());
    if (gathers && !values.empty()) Store(values, slice);
    terms.push_back(values.data());
  }
  const std::span<float> own = Slice(done.values, done.slice, rank());
  if (gathers || own.empty()) return;
  floats_.resize(own.size());
  SumInOrder(terms, floats_);
  Store(floats_, own);
}

}  // namespace singa
