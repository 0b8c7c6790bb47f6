#include "train/load_model.h"

#include "train/initial_values.h"
#include "train/memory_need.h"

namespace singa {

ParamStore LoadModel(const Job& job, const RunPlan& plan, StartingPoint& start,
                     const Devices& devices, Device& device, Log& log) {
  const InitialValues values(job, plan, start, log);
  RequireMemory(job, MeasureAlone(plan, devices.GpuOf(0), device), &plan,
                devices);
  ParamStore params(plan.params, 0, device);
  values.Load(params);
  CloseLoadedFiles(start, log);
  return params;
}

}  // namespace singa
