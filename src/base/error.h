// The two kinds of failure that a user can meet. Anything else is a bug.

#ifndef SINGA_BASE_ERROR_H_
#define SINGA_BASE_ERROR_H_

#include <stdexcept>

namespace singa {

// A flag, job, data file or checkpoint is wrong: exit status 2. The message
// names the file and line or record, the value found and what would be right.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A valid job failed (disk, device, a loss that is not finite): exit status 1.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace singa

#endif  // SINGA_BASE_ERROR_H_
