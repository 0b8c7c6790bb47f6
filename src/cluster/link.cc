#include "cluster/link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace singa {

Link::Link(Descriptor in, Descriptor out)
    : in_(std::move(in)), out_(std::move(out)) {
  for (const int number : {in_.get(), out_.get()}) {
    fcntl(number, F_SETFL, fcntl(number, F_GETFL) | O_NONBLOCK);
    fcntl(number, F_SETFD, FD_CLOEXEC);
  }
}

std::pair<Link, Descriptor> Link::Pair() {
  std::array ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  Descriptor near(ends[0]);
  Descriptor far(ends[1]);
  Descriptor copy(near ? dup(near.get()) : -1);
  if (!copy) {
    throw RunError(fmt::format("cannot make a socket: {}. Raise `ulimit -n`",
                               std::strerror(errno)));
  }
  return {Link(std::move(near), std::move(copy)), std::move(far)};
}

void Link::Send(const google::protobuf::MessageLite& message) {
  const auto size = static_cast<uint32_t>(message.ByteSizeLong());
  unsent_.append(reinterpret_cast<const char*>(&size), sizeof(size));
  SendText(message.SerializeAsString());
}

void Link::SendText(std::string_view text) {
  unsent_ += text;
  Flush();
}

bool Link::Receive(google::protobuf::MessageLite& message) {
  Pump();
  uint32_t size = 0;
  if (received_.size() < sizeof(size)) return false;
  std::memcpy(&size, received_.data(), sizeof(size));
  if (received_.size() < sizeof(size) + size) return false;
  const bool is_sound =
      message.ParseFromString(received_.substr(sizeof(size), size));
  received_.erase(0, is_sound ? sizeof(size) + size : std::string::npos);
  is_closed_ |= !is_sound;
  return is_sound;
}

std::string Link::ReceiveLine() {
  Pump();
  std::string line = received_.substr(0, received_.find('\n') + 1);
  received_.erase(0, line.size());
  return line;
}

void Link::AddTo(std::vector<pollfd>& watched) const {
  if (is_closed_) return;
  watched.push_back({in_.get(), POLLIN, 0});
  if (!unsent_.empty()) watched.push_back({out_.get(), POLLOUT, 0});
}

void Link::Flush() {
  while (!unsent_.empty()) {
    const ssize_t count = write(out_.get(), unsent_.data(), unsent_.size());
    if (count < 0 && errno == EAGAIN) break;
    unsent_.erase(0, count < 0 ? std::string::npos : count);
    is_broken_ |= count < 0;
  }
}

void Link::Pump() {
  Flush();
  std::array<char, 4096> buffer{};
  while (!is_closed_) {
    const ssize_t count = read(in_.get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EAGAIN) break;
    is_closed_ = count <= 0;
    if (count > 0) received_.append(buffer.data(), count);
  }
}

void Poll(std::vector<pollfd> watched, std::chrono::milliseconds patience) {
  poll(watched.data(), watched.size(), static_cast<int>(patience.count()));
}

}  // namespace singa
