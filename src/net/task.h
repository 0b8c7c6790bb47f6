// One worker's part of a net: its parts of the layers, and the reshards between
// them.

#ifndef SINGA_NET_TASK_H_
#define SINGA_NET_TASK_H_

#include <memory>
#include <vector>

#include "base/batch_part.h"
#include "net/layer_summary.h"
#include "net/program.h"
#include "net/split.h"

namespace singa {

// An Emitter that knows of the other workers.
class GroupEmitter : public Emitter {
 public:
  virtual void EmitSend(const Send& send) = 0;
  virtual void EmitReceive(const Receive& receive) = 0;
};

// A task's forward and backward, as in Layer. Every worker of the group lowers
// the same tasks, even those that it has no part of, so that all agree on
// layouts and messages.
class Work {
 public:
  virtual ~Work() = default;
  virtual void Forward(GroupEmitter& emitter, Ports& ports) = 0;
  virtual void Backward(GroupEmitter& emitter, const Ports& ports,
                        Gradients& gradients) = 0;
};

struct Task {
  // The layer that the task is part of, or whose input it reshards.
  int layer = 0;
  std::unique_ptr<Work> work;  // Null for an input layer.
  bool is_reshard = false;
  std::vector<Edge> sources;   // Edge::node is a task's index.
  std::vector<Shape> outputs;  // This worker's blocks; possibly empty.
  BatchPart part;              // This worker's rows of the layer.
};

struct WorkerNet {
  std::vector<LayerSummary> layers;
  std::vector<Task> tasks;
};

}  // namespace singa

#endif  // SINGA_NET_TASK_H_
