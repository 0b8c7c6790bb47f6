// Puts a trained model on the device of a worker that is alone.

#ifndef SINGA_TRAIN_LOAD_MODEL_H_
#define SINGA_TRAIN_LOAD_MODEL_H_

#include "net/param_store.h"
#include "train/devices.h"
#include "train/run_plan.h"
#include "train/starting_point.h"

namespace singa {

// Closes the files of `start`. Throws InputError unless they fit `plan`, and
// the memory holds it.
ParamStore LoadModel(const Job& job, const RunPlan& plan, StartingPoint& start,
                     const Devices& devices, Device& device, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_LOAD_MODEL_H_
