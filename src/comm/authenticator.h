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

// A ZeroMQ context may have one Authenticator. It must outlive the sockets that
// it guards, since without it CURVE admits anyone. Throws zmq::error_t.
class Authenticator {
 public:
  // The key pair follows from `job_key`, or is random if that is empty.
  Authenticator(zmq::context_t& context, const std::string& job_key);
  Authenticator(const Authenticator&) = delete;
  Authenticator& operator=(const Authenticator&) = delete;
  ~Authenticator() { waiter_.Interrupt(); }

  // The public key as Z85 text. Knowing it does not grant access.
  [[nodiscard]] const std::string& public_key() const { return public_key_; }

  // Guard applies to the socket's later binds, and ConfigureClient to its later
  // connections.
  void Guard(zmq::socket_t& listener) const;
  void ConfigureClient(zmq::socket_t& sender,
                       const std::string& receiver_key) const;

  // From now on, admits whoever holds the secret of one of `public_keys`. Until
  // then every client waits. Call it once.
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
