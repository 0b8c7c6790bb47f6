// A `singa` program with types of your own. docs/api.md is the manual.

#ifndef SINGA_DRIVER_H_
#define SINGA_DRIVER_H_

#include <functional>
#include <memory>
#include <string>

#include "singa/algorithm.h"
#include "singa/layer.h"
#include "singa/optimizer.h"

namespace singa {

struct UserTypes;

// The registry of your types, and the program's entry point. A job names what
// is registered here with `user_type` or `user_alg`. A name that is registered
// twice keeps the last.
class Driver {
 public:
  Driver();
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver();

  void RegisterLayer(const std::string& name,
                     std::function<std::unique_ptr<UserLayer>()> make);
  template <typename T>
  void RegisterLayer(const std::string& name) {
    RegisterLayer(name, [] { return std::make_unique<T>(); });
  }
  // `state_arrays` is 0, 1 (h) or 2 (h and v).
  void RegisterUpdater(const std::string& name, int state_arrays,
                       UserUpdater updater);
  void RegisterSchedule(const std::string& name, UserSchedule schedule);
  void RegisterInitializer(const std::string& name,
                           UserInitializer initializer);
  void RegisterAlgorithm(const std::string& name, UserAlgorithm algorithm);

  // Does all that `singa` does with these arguments, and returns the exit
  // status. Call it once, from `main`, before any other thread exists: it takes
  // over SIGINT, SIGTERM and SIGHUP, and forks for a job of several processes.
  [[nodiscard]] int Run(int argc, const char* const* argv) const;

 private:
  std::unique_ptr<UserTypes> types_;
};

}  // namespace singa

#endif  // SINGA_DRIVER_H_
