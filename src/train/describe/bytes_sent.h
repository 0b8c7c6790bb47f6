// What passes between the processes of a job.

#ifndef SINGA_TRAIN_DESCRIBE_BYTES_SENT_H_
#define SINGA_TRAIN_DESCRIBE_BYTES_SENT_H_

#include <cstdint>

#include "exchange/buckets.h"
#include "exchange/node_map.h"
#include "train/plan/run_plan.h"

namespace singa {

// The bytes sent when every group makes one step. Headers, and the few numbers
// that a group all-reduces, are left out.
struct BytesSent {
  // `whole` is the job as planned for a single worker.
  static BytesSent PerStep(const NodeMap& nodes, const RunPlan& whole,
                           const Buckets& buckets);

  [[nodiscard]] int64_t total() const { return params + values; }

  int64_t params = 0;  // Gradients to the parameter servers, and weights back.
  int64_t values = 0;  // The values of layers, forward and backward.
};

}  // namespace singa

#endif  // SINGA_TRAIN_DESCRIBE_BYTES_SENT_H_
