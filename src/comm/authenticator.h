// Encrypts a process's TCP links with CURVE, and admits only its job's ranks.

#ifndef SINGA_COMM_AUTHENTICATOR_H_
#define SINGA_COMM_AUTHENTICATOR_H_

#include <set>
#include <string>
#include <thread>
#include <zmq.hpp>

#include "comm/waiter.h"

namespace singa {

// What CURVE adds to a frame, at most.
inline constexpr int kCurveOverheadBytes = 64;

// A context may have one. It must outlive the sockets that it guards, since
// without it CURVE admits anyone. Throws zmq::error_t.
class Authenticator {
 public:
  // The key pair follows from `job_key`, or is random if that is empty.
  Authenticator(zmq::context_t& context, const std::string& job_key);
  Authenticator(const Authenticator&) = delete;
  Authenticator& operator=(const Authenticator&) = delete;
  ~Authenticator() { waiter_.Interrupt(); }

  // As Z85 text. Knowing it gets nobody in.
  [[nodiscard]] const std::string& public_key() const { return public_key_; }

  // These two hold for the socket's later binds, or connections.
  void Guard(zmq::socket_t& listener) const;
  void Introduce(zmq::socket_t& sender, const std::string& receiver_key) const;

  // From now on, lets in whoever holds the secret of one of `public_keys`.
  // Until then all who come wait. Call it once.
  void Open(std::set<std::string> public_keys);

 private:
  void Answer(const std::set<std::string>& admitted);

  std::string secret_key_;
  std::string public_key_;
  zmq::socket_t requests_;  // ZeroMQ's authentication protocol, ZAP.
  Waiter waiter_;
  std::jthread thread_;
};

}  // namespace singa

#endif  // SINGA_COMM_AUTHENTICATOR_H_
