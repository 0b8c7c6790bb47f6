// Lets a new process take the place of a rank while the others go on.

#ifndef SINGA_COMM_REROUTER_H_
#define SINGA_COMM_REROUTER_H_

#include <climits>
#include <string>

namespace singa {

// Redirects a rank's messages. Thread-safe. A call that is repeated changes
// nothing.
class Rerouter {
 public:
  virtual ~Rerouter() = default;

  // From now on no message goes to the process that has `rank`, and none from
  // it is received, unless it is later than `generation`. Messages of a later
  // generation still are.
  virtual void Drop(int rank, int generation = INT_MAX) = 0;
  // Sends to the process that gave these directions from now on, unless a later
  // one is known.
  virtual void Readmit(int rank, const std::string& directions) = 0;

  // Whether the process to which `rank`'s messages go has been dropped, or a
  // later one has been heard from, and none has been readmitted since.
  [[nodiscard]] virtual bool IsAway(int rank) const = 0;
};

}  // namespace singa

#endif  // SINGA_COMM_REROUTER_H_
