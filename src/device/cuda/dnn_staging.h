// Gives cuDNN a convolution's tensors in its layout and type, and takes the
// result back.

#ifndef SINGA_DEVICE_CUDA_DNN_STAGING_H_
#define SINGA_DEVICE_CUDA_DNN_STAGING_H_

#include "device/cuda/dnn.h"
#include "device/cuda/operations.h"

namespace singa::cuda {

Kernel ThroughDnn(const Convolution& op, const DnnPass& pass, Context& context);
// `pass` computes op.out, or op.weights_gradient if there is no op.out.
Kernel ThroughDnn(const ConvolutionGradient& op, const DnnPass& pass,
                  Context& context);

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_DNN_STAGING_H_
