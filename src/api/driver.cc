#include "singa/driver.h"

#include <utility>

#include "cli/program.h"
#include "config/user_types.h"
#include "device/loader/cuda_loader.h"

namespace singa {

Driver::Driver() : types_(std::make_unique<UserTypes>()) {}
Driver::~Driver() = default;

void Driver::RegisterLayer(const std::string& name,
                           std::function<std::unique_ptr<UserLayer>()> make) {
  types_->layers[name] = std::move(make);
}

void Driver::RegisterUpdater(const std::string& name, int state_arrays,
                             UserUpdater updater) {
  types_->updaters[name] = {state_arrays, std::move(updater)};
}

void Driver::RegisterSchedule(const std::string& name, UserSchedule schedule) {
  types_->schedules[name] = std::move(schedule);
}

void Driver::RegisterInitializer(const std::string& name,
                                 UserInitializer initializer) {
  types_->initializers[name] = std::move(initializer);
}

void Driver::RegisterAlgorithm(const std::string& name,
                               UserAlgorithm algorithm) {
  types_->algorithms[name] = std::move(algorithm);
}

int Driver::Run(int argc, const char* const* argv) const {
  return RunProgram({argv + 1, argv + argc}, LoadCuda, types_.get());
}

}  // namespace singa
