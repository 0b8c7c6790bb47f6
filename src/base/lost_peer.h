// The kind of failure that starting the job again can mend.

#ifndef SINGA_BASE_LOST_PEER_H_
#define SINGA_BASE_LOST_PEER_H_

#include "base/error.h"

namespace singa {

// A process, a message or the way to one is gone.
class LostPeerError : public RunError {
 public:
  using RunError::RunError;
};

}  // namespace singa

#endif  // SINGA_BASE_LOST_PEER_H_
