#include "net/plan.h"

#include "net/passes.h"

namespace singa {

Plan MakePlan(const Job& job, const PlanRequest& request, ParamTable& params) {
  Graph graph = InferShapes(job, request);
  BindParams(job, request.phase, graph, params);
  Plan plan = Lower(graph, request, params);
  if (request.local_update)
    UpdateLocally(*request.local_update, params, plan.program);
  Fuse(plan.program);
  PlanMemory(plan.program);
  return plan;
}

}  // namespace singa
