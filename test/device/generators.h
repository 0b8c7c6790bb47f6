// The one list of cases that every device is held to.

#ifndef SINGA_TEST_DEVICE_GENERATORS_H_
#define SINGA_TEST_DEVICE_GENERATORS_H_

#include <string_view>
#include <vector>

#include "device/operation_case.h"

namespace singa {

struct Generator {
  std::string_view name;
  int cases;
  Operation (*make)(OperationCase&);
};

std::vector<Generator> Generators();

}  // namespace singa

#endif  // SINGA_TEST_DEVICE_GENERATORS_H_
