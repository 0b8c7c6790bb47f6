// A CUDA graph: captured work that is launched as a whole.

#ifndef SINGA_DEVICE_CUDA_GRAPH_H_
#define SINGA_DEVICE_CUDA_GRAPH_H_

#include <functional>

#include "device/cuda/context.h"

namespace singa::cuda {

class Graph {
 public:
  // Captures what `queue` puts on the context's stream, without running it.
  // Addresses and arguments are frozen. `queue` may not allocate or wait.
  Graph(Context& context, const std::function<void()>& queue);

  void Launch() const;

 private:
  Context& context_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_GRAPH_H_
