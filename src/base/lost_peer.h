// The kind of failure that a job can recover from by restarting.

#ifndef SINGA_BASE_LOST_PEER_H_
#define SINGA_BASE_LOST_PEER_H_

#include <string>

#include "base/error.h"

namespace singa {

// A peer process, a message or a connection is lost.
class LostPeerError : public RunError {
 public:
  using RunError::RunError;
};

// Throws `text` in place of `error`, and keeps a lost peer apart from the rest.
[[noreturn]] inline void ThrowLike(const RunError& error,
                                   const std::string& text) {
  if (dynamic_cast<const LostPeerError*>(&error) != nullptr)
    throw LostPeerError(text);
  throw RunError(text);
}

}  // namespace singa

#endif  // SINGA_BASE_LOST_PEER_H_
