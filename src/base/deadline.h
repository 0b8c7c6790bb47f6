// The times of waits.

#ifndef SINGA_BASE_DEADLINE_H_
#define SINGA_BASE_DEADLINE_H_

#include <chrono>

namespace singa {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline DeadlineIn(std::chrono::milliseconds time) {
  return std::chrono::steady_clock::now() + time;
}

inline double SecondsIn(std::chrono::duration<double> time) {
  return time.count();
}

}  // namespace singa

#endif  // SINGA_BASE_DEADLINE_H_
