#include "device/cuda/graph.h"

#include <exception>

namespace singa::cuda {

Graph::Graph(Context& context, const std::function<void()>& queue)
    : context_(context) {
  const int gpu = context.gpu();
  const std::scoped_lock lock(context.driver_mutex());
  context.Select();
  SINGA_CALL(gpu, cudaStreamBeginCapture, context.stream(),
             cudaStreamCaptureModeThreadLocal);
  std::exception_ptr failure;
  try {
    queue();
  } catch (...) {
    failure = std::current_exception();  // The capture must end in any case.
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(context.stream(), &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  if (failure) std::rethrow_exception(failure);
  Check(gpu, "cudaStreamEndCapture", status);

  cudaGraphExec_t executable = nullptr;
  SINGA_CALL(gpu, cudaGraphInstantiate, &executable, graph.get(), 0);
  executable_.reset(executable);
  // Otherwise the first launch would upload the graph, and may allocate outside
  // the driver mutex.
  SINGA_CALL(gpu, cudaGraphUpload, executable, context.stream());
}

void Graph::Launch() const {
  SINGA_CALL(context_.gpu(), cudaGraphLaunch, executable_.get(),
             context_.stream());
}

}  // namespace singa::cuda
