#include "train/commands/job_shape.h"

#include <algorithm>

#include "base/shape.h"
#include "config/elastic.h"
#include "config/restart_groups.h"
#include "proto/job.pb.h"

namespace singa {

JobShape ShapeOf(const Topology& topology) {
  return {RestartGroups(topology), topology.worker_processes()};
}

JobShape ShapeOnHosts(Job& job, int lines) {
  const Topology written = MakeTopology(job);
  if (!job.proto().cluster().elastic()) return ShapeOf(written);
  RequireElastic(job, written);
  job.set_elastic_size(written.processes());
  JobShape shape = ShapeOf(MakeTopology(job));
  shape.ranks_per_line = static_cast<int>(CeilDiv(written.processes(), lines));
  shape.resizes = written.worker_groups == 1;
  return shape;
}

}  // namespace singa
