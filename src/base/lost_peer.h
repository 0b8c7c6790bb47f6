// The kind of failure that a job can recover from by restarting.

#ifndef SINGA_BASE_LOST_PEER_H_
#define SINGA_BASE_LOST_PEER_H_

#include "base/error.h"

namespace singa {

// A peer process, a message or a connection is lost.
class LostPeerError : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace singa

#endif  // SINGA_BASE_LOST_PEER_H_
