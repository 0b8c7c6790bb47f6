// Where jobs get their IDs and their processes find each other.

#ifndef SINGA_CLUSTER_CLUSTER_RUNTIME_H_
#define SINGA_CLUSTER_CLUSTER_RUNTIME_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/deadline.h"

namespace singa {

// The ranks of one job that are held now, each with a short text. A rank is
// held until the Roster that claimed it is destroyed or its process dies, so
// nothing carries over to a later job with the same ID. For one thread at a
// time. Methods throw RunError if the runtime fails.
class Roster {
 public:
  virtual ~Roster() = default;

  virtual std::map<int, std::string> Read() = 0;
  // Takes `rank`. Returns false if someone else is in the way.
  virtual bool Claim(int rank, const std::string& text) = 0;
  virtual void Update(int claimed_rank, const std::string& text) = 0;
  // Whether a rank of the last Read, not updated since, is known to have been
  // given up. It neither waits nor throws.
  virtual bool IsReleased(int rank) = 0;
};

// Gives out job IDs and Rosters. A runtime has no thread, and so may be forked,
// while none of its Rosters lives.
// Methods throw RunError.
class ClusterRuntime {
 public:
  virtual ~ClusterRuntime() = default;

  virtual int64_t NewJobId() = 0;
  virtual std::unique_ptr<Roster> Open(int64_t job_id) = 0;
  // The jobs in which a rank is held. Sweeps away what others left behind.
  virtual std::set<int64_t> Jobs() = 0;
  // Takes all ranks of the job from their holders. This and Reset pass over
  // ranks that another key protects.
  virtual void Remove(int64_t job_id) = 0;
  // Removes every job, and counts IDs from 0 again.
  virtual void Reset() = 0;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_CLUSTER_RUNTIME_H_
