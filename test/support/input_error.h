// Captures the message of an expected InputError.

#ifndef SINGA_TEST_SUPPORT_INPUT_ERROR_H_
#define SINGA_TEST_SUPPORT_INPUT_ERROR_H_

#include <string>

#include "base/error.h"

namespace singa {

// The message that `action` throws, or "no error".
std::string InputErrorOf(auto&& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace singa

#endif  // SINGA_TEST_SUPPORT_INPUT_ERROR_H_
