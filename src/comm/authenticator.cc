#include "comm/authenticator.h"

#include <sodium.h>

#include <array>
#include <csignal>
#include <utility>
#include <vector>

namespace singa {
namespace {

using Key = std::array<uint8_t, 32>;
constexpr size_t kKeyTextLength = 40;

// The frames of a ZAP request that matter here.
enum ZapFrame {
  kZapVersion,
  kRequestId,
  kMechanism = 5,
  kClientKey,
  kZapFrames
};

std::string KeyText(const uint8_t* key) {
  std::string text(kKeyTextLength, '\0');
  zmq_z85_encode(text.data(), key, sizeof(Key));
  return text;
}

std::string SecretKeyOf(const std::string& job_key) {
  if (sodium_init() < 0) throw zmq::error_t(ENOTSUP);
  Key key{};
  if (job_key.empty()) {
    randombytes_buf(key.data(), key.size());
  } else {
    const std::string seed = "wire " + job_key;
    crypto_generichash(key.data(), key.size(),
                       reinterpret_cast<const uint8_t*>(seed.data()),
                       seed.size(), nullptr, 0);
  }
  return KeyText(key.data());
}

// The frames of the next ZAP request, or none if no request is waiting.
std::vector<zmq::message_t> TakeRequest(zmq::socket_t& socket) {
  std::vector<zmq::message_t> frames;
  for (zmq::message_t frame; (frames.empty() || frames.back().more()) &&
                             socket.recv(frame, zmq::recv_flags::dontwait);)
    frames.push_back(std::exchange(frame, zmq::message_t()));
  return frames;
}

}  // namespace

Authenticator::Authenticator(zmq::context_t& context,
                             const std::string& job_key)
    : secret_key_(SecretKeyOf(job_key)),
      public_key_(kKeyTextLength, '\0'),
      requests_(context, zmq::socket_type::rep) {
  if (zmq_curve_public(public_key_.data(), secret_key_.c_str()) != 0)
    throw zmq::error_t();
  requests_.set(zmq::sockopt::linger, 0);
  RetryOnEintr([&] { requests_.bind("inproc://zeromq.zap.01"); });
}

void Authenticator::Guard(zmq::socket_t& listener) const {
  listener.set(zmq::sockopt::zap_domain, "singa");
  listener.set(zmq::sockopt::curve_server, true);
  listener.set(zmq::sockopt::curve_secretkey, secret_key_);
}

void Authenticator::ConfigureClient(zmq::socket_t& sender,
                                    const std::string& receiver_key) const {
  sender.set(zmq::sockopt::curve_serverkey, receiver_key);
  sender.set(zmq::sockopt::curve_publickey, public_key_);
  sender.set(zmq::sockopt::curve_secretkey, secret_key_);
}

void Authenticator::Open(std::set<std::string> public_keys) {
  thread_ = std::jthread([this, admitted = std::move(public_keys)] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    try {
      Answer(admitted);
    } catch (const std::exception&) {
      // Interrupted. After any other error, new clients just get no answer.
      return;
    }
  });
}

void Authenticator::Answer(const std::set<std::string>& admitted) {
  const int descriptor = requests_.get(zmq::sockopt::fd);
  while (true) {
    waiter_.ThrowIfInterrupted();
    std::vector<zmq::message_t> request = TakeRequest(requests_);
    if (request.empty()) {
      static_cast<void>(
          waiter_.Wait(descriptor, Transport::Clock::time_point::max()));
      continue;
    }
    const bool is_admitted =
        request.size() == kZapFrames &&
        request[kMechanism].to_string_view() == "CURVE" &&
        request[kClientKey].size() == sizeof(Key) &&
        admitted.contains(KeyText(request[kClientKey].data<uint8_t>()));
    requests_.send(request.at(kZapVersion), zmq::send_flags::sndmore);
    requests_.send(request.at(kRequestId), zmq::send_flags::sndmore);
    // The status, its text and the user; then the metadata.
    for (const std::string_view frame : {is_admitted ? "200" : "400", "", ""})
      requests_.send(zmq::buffer(frame), zmq::send_flags::sndmore);
    requests_.send(zmq::message_t(), zmq::send_flags::none);
  }
}

}  // namespace singa
