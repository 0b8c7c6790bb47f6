// Protobuf messages over a pipe or a socket, without ever blocking.

#ifndef SINGA_CLUSTER_LINK_H_
#define SINGA_CLUSTER_LINK_H_

#include <google/protobuf/message_lite.h>
#include <poll.h>

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/descriptor.h"

namespace singa {

// Each message travels after its length. For one thread at a time.
class Link {
 public:
  Link(Descriptor in, Descriptor out);
  // A link, and the socket at its other end. Throws RunError.
  static std::pair<Link, Descriptor> Pair();

  // Send and SendText queue what cannot leave at once, for later calls.
  void Send(const google::protobuf::MessageLite& message);
  void SendText(std::string_view text);
  // Returns false if no whole message has come.
  bool Receive(google::protobuf::MessageLite& message);
  // Takes the next line, with its end, or nothing if no whole one has come.
  std::string ReceiveLine();
  // Whether nothing more will come.
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  // Whether something could not be sent.
  [[nodiscard]] bool is_broken() const { return is_broken_; }
  // Adds what to poll for until the next Receive has work.
  void AddTo(std::vector<pollfd>& watched) const;

 private:
  void Flush();
  void Pump();  // Flushes, and reads what has come.

  Descriptor in_, out_;
  std::string received_, unsent_;
  bool is_closed_ = false;
  bool is_broken_ = false;
};

// Sleeps until one of `watched` is ready, for no longer than `patience`.
void Poll(std::vector<pollfd> watched, std::chrono::milliseconds patience);

}  // namespace singa

#endif  // SINGA_CLUSTER_LINK_H_
