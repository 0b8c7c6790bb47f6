#include "comm/zmq_sockets.h"

#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

#include "comm/tsan.h"

namespace singa {
namespace {

using Clock = Transport::Clock;

// A stateful firewall forgets a connection that idles, as those for second
// copies do between two checkpoints.
void KeepAlive(zmq::socket_t& socket) {
  constexpr int kIdleSeconds = 30;
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, kIdleSeconds);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, kIdleSeconds);
}

bool IsIpv6Endpoint(const std::string& endpoint) {
  return endpoint.starts_with("tcp://[");
}

}  // namespace

Inbox::Inbox(zmq::context_t& context, const Waiter& waiter)
    : waiter_(waiter),
      socket_(context, zmq::socket_type::pull),
      descriptor_(socket_.get(zmq::sockopt::fd)) {
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::rcvhwm, kReceiveQueueLength);
  socket_.set(zmq::sockopt::maxmsgsize,
              int64_t{kMaxPayloadBytes} + kCurveOverheadBytes);
  socket_.set(zmq::sockopt::backlog, SOMAXCONN);
  KeepAlive(socket_);
}

std::string Inbox::Bind(const std::string& endpoint) {
  socket_.set(zmq::sockopt::ipv6, IsIpv6Endpoint(endpoint));
  RetryOnEintr([&] { socket_.bind(endpoint); });
  return socket_.get(zmq::sockopt::last_endpoint);
}

bool Inbox::TakeFrame(zmq::message_t& frame) {
  return RetryOnEintr([&] {
    return socket_.recv(frame, zmq::recv_flags::dontwait).has_value();
  });
}

std::optional<Inbox::Frames> Inbox::Receive(const Addressee& self,
                                            Clock::time_point deadline) {
  zmq::message_t first;
  zmq::message_t last;
  while (true) {
    waiter_.ThrowIfInterrupted();
    // The descriptor signals only what comes after an attempt that failed.
    if (!TakeFrame(first)) {
      if (!waiter_.Wait(descriptor_, deadline)) return std::nullopt;
      continue;
    }
    tsan::Acquire(first.data());
    int frame_count = 1;
    for (bool more = first.more(); more && TakeFrame(last); more = last.more())
      ++frame_count;
    const bool is_loan = first.size() == sizeof(Envelope) + sizeof(Loan);
    const std::optional<Envelope> envelope = ReadEnvelope(
        {first.data<std::byte>(), is_loan ? sizeof(Envelope) : first.size()},
        self);
    if (!envelope || frame_count != 2 || last.size() > kMaxPayloadBytes)
      continue;

    Frames frames{*envelope, nullptr};
    if (is_loan)
      std::memcpy(&frames.loan, first.data<char>() + sizeof(Envelope),
                  sizeof(Loan));
    if (!last.empty())
      frames.payload = std::make_shared<zmq::message_t>(std::move(last));
    return frames;
  }
}

Outbox::Outbox(zmq::context_t& context, const Waiter& waiter,
               Destination destination)
    : context_(context),
      waiter_(waiter),
      destination_(std::move(destination)) {}

void Outbox::Redirect(Destination destination) {
  const std::lock_guard lock(mutex_);
  socket_.close();
  sent_ = 0;
  destination_ = std::move(destination);
}

void Outbox::Open() {
  zmq::socket_t socket(context_, zmq::socket_type::push);
  socket.set(zmq::sockopt::linger, 0);
  socket.set(zmq::sockopt::sndhwm, kSendQueueLength);
  KeepAlive(socket);
  socket.set(zmq::sockopt::ipv6, IsIpv6Endpoint(destination_.endpoint));
  if (destination_.authenticator != nullptr)
    destination_.authenticator->ConfigureClient(socket, destination_.key);
  RetryOnEintr([&] { socket.connect(destination_.endpoint); });
  socket_ = std::move(socket);
}

bool Outbox::PutFrame(zmq::message_t& frame, zmq::send_flags flags,
                      Clock::time_point deadline) {
  const auto put = [&] {
    return socket_.send(frame, flags | zmq::send_flags::dontwait).has_value();
  };
  // Unlike a send, this always reads the socket's pending commands and so
  // rearms its descriptor.
  const auto has_room = [&] {
    return (socket_.get(zmq::sockopt::events) & ZMQ_POLLOUT) != 0;
  };
  while (!RetryOnEintr(put)) {
    if (!RetryOnEintr(has_room) &&
        !waiter_.Wait(socket_.get(zmq::sockopt::fd), deadline)) {
      return false;
    }
  }
  return true;
}

bool Outbox::Send(const Envelope& envelope, zmq::message_t payload,
                  const Loan& loan, std::chrono::milliseconds patience) {
  // Taken before the lock, so that threads in line do not wait in turn.
  const Clock::time_point deadline = Clock::now() + patience;
  zmq::message_t first(&envelope, sizeof(envelope));
  // Within a process the receiver gets this very allocation, so each message
  // orders its own two ends. The lock would order all senders too, and hide the
  // races between them.
  tsan::Release(first.data());
  const tsan::ScopedIgnore ignore;
  const std::lock_guard lock(mutex_);
  if (destination_.endpoint.empty()) return true;
  if (!socket_) Open();
  if (loan.size > 0 && destination_.takes_loans) {
    const std::pair both(envelope, loan);
    first.rebuild(&both, sizeof(both));
    payload.rebuild();
  }
  first.data<Envelope>()->receiver_generation = destination_.generation;
  first.data<Envelope>()->sequence = sent_;
  // Room is counted in whole messages, so only the first frame can lack it.
  if (!PutFrame(first, zmq::send_flags::sndmore, deadline) ||
      !PutFrame(payload, zmq::send_flags::none, deadline)) {
    return false;
  }
  ++sent_;
  return true;
}

void Outbox::Linger(std::chrono::milliseconds patience) {
  const std::lock_guard lock(mutex_);
  if (!socket_) return;
  const int64_t milliseconds =
      std::clamp<int64_t>(patience.count(), 0, INT_MAX);
  socket_.set(zmq::sockopt::linger, static_cast<int>(milliseconds));
}

}  // namespace singa
