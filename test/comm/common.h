// What the tests of every transport share.

#ifndef SINGA_TEST_COMM_COMMON_H_
#define SINGA_TEST_COMM_COMMON_H_

#include <chrono>
#include <cstdint>
#include <string>

#include "base/error.h"

namespace singa {

// Only a test that fails waits this long.
inline constexpr std::chrono::seconds kLong{120};
inline constexpr int64_t kJobId = 7'000'000'000;

// The message that `action` throws, or "no error".
std::string RunErrorOf(auto&& action) {
  try {
    action();
  } catch (const RunError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace singa

#endif  // SINGA_TEST_COMM_COMMON_H_
