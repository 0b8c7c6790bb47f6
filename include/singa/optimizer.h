// Updaters, schedules and initialisers of your own. docs/api.md is the manual.
//
// Each is a function that several threads may call at once, and that must give
// the same result for the same arguments. Throw any std::exception to end the
// job with its text.

#ifndef SINGA_OPTIMIZER_H_
#define SINGA_OPTIMIZER_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "proto/job.pb.h"

namespace singa {

// The arrays of any range of one parameter, so an updater must treat each value
// on its own.
struct UpdateArrays {
  float rate = 0;       // The schedule's rate times the parameter's lr_scale.
  int64_t updates = 1;  // The updates so far, this one included.
  std::span<const float> gradient;  // Clipped, and with the weight decay.
  std::span<float> values;
  // The updater's state, which starts at zero and is kept in checkpoints.
  // Arrays that the updater did not ask for are empty.
  std::span<float> h, v;
};

using UserUpdater =
    std::function<void(const UpdaterProto& conf, const UpdateArrays& arrays)>;

// The learning rate at `step`, before any warm-up.
using UserSchedule =
    std::function<double(const LRGenProto& conf, int64_t step)>;

// One value of a parameter, which is to get its first contents.
struct ParamElement {
  std::string_view name;
  std::span<const int64_t> shape;
  int64_t fan_in = 1;
  int64_t index = 0;  // In row-major order.
  // Two independent random numbers that the job's seed, the name and the index
  // fix: one in [0, 1), and a standard normal one.
  float uniform = 0, normal = 0;
};

using UserInitializer = std::function<float(const ParamGenProto& conf,
                                            const ParamElement& element)>;

}  // namespace singa

#endif  // SINGA_OPTIMIZER_H_
