// What libFuzzer calls. run.sh sets the two variables that it reads.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/target.h"

namespace singa {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

const FuzzTarget& ChosenTarget() {
  static const FuzzTarget kChosen = [] {
    const std::string name = Variable("SINGA_FUZZ_TARGET");
    const std::vector<FuzzTarget> all = FuzzTargets();
    const auto target = std::find_if(
        all.begin(), all.end(), [&](auto& each) { return each.name == name; });
    Expect(target != all.end(), "SINGA_FUZZ_TARGET names a target");
    return *target;
  }();
  return kChosen;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const std::string folder = Variable("SINGA_FUZZ_SEEDS");
  if (folder.empty()) return 0;
  int number = 0;
  for (const std::string& seed : ChosenTarget().seeds())
    std::ofstream(folder + "/seed" + std::to_string(++number)) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ChosenTarget().run({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace singa
