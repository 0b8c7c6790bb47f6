// How a net hands values to the nets of the other workers of its group.

#ifndef SINGA_NET_PEER_LINK_H_
#define SINGA_NET_PEER_LINK_H_

#include <span>

namespace singa {

// `values` are in the device's memory.
class PeerLink {
 public:
  virtual ~PeerLink() = default;

  // Does not wait for `worker`. Unless `exact`, it may round them.
  virtual void Send(int worker, std::span<const float> values, bool exact) = 0;
  // Waits for the next that `worker` has sent.
  virtual void Receive(int worker, std::span<float> values) = 0;
};

}  // namespace singa

#endif  // SINGA_NET_PEER_LINK_H_
