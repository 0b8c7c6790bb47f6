// One worker's part of a net: its parts of the layers, and the exchanges
// between them.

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

// As a Layer. Every worker of the group lowers the same list of these, even
// those that it has no part of, so that all agree on layouts and messages.
class Work {
 public:
  virtual ~Work() = default;
  virtual void Forward(GroupEmitter& emitter, Ports& ports) = 0;
  virtual void Backward(GroupEmitter& emitter, const Ports& ports,
                        Gradients& gradients) = 0;
};

struct Task {
  int layer = 0;  // The one that it is part of, or whose input it fetches.
  std::unique_ptr<Work> work;  // Null for an input layer.
  bool is_exchange = false;
  std::vector<Edge> sources;   // Among the tasks.
  std::vector<Shape> outputs;  // This worker's, which may have no values.
  BatchPart part;              // This worker's rows of the layer.
};

struct WorkerNet {
  std::vector<LayerSummary> layers;
  std::vector<Task> tasks;
};

}  // namespace singa

#endif  // SINGA_NET_TASK_H_
