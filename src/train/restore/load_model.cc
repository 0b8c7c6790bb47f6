#include "train/restore/load_model.h"

#include "train/plan/memory_need.h"
#include "train/restore/initial_values.h"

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
