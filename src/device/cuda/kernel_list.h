// Every kernel. Include it after defining the templates of launch.h.

#ifndef SINGA_DEVICE_CUDA_KERNEL_LIST_H_
#define SINGA_DEVICE_CUDA_KERNEL_LIST_H_

#include "device/cuda/elementwise_kernels.h"
#include "device/cuda/index_kernels.h"
#include "device/cuda/launch.h"
#include "device/cuda/loss_kernels.h"
#include "device/cuda/normalisation_kernels.h"
#include "device/cuda/recurrence_kernels.h"
#include "device/cuda/sum_kernels.h"
#include "device/cuda/update_kernels.h"
#include "device/cuda/window_kernels.h"

#define SINGA_EACH(...) \
  template cudaError_t LaunchEach(cudaStream_t, int, const __VA_ARGS__&)
#define SINGA_TEAMS(...)                                          \
  template cudaError_t LaunchTeams(cudaStream_t, const TeamGrid&, \
                                   const __VA_ARGS__&)

namespace singa::cuda {

SINGA_EACH(MapKernel<float, float>);
SINGA_EACH(MapKernel<float, Bfloat16>);
SINGA_EACH(MapKernel<Bfloat16, float>);
SINGA_EACH(TransposeKernel<float, float>);
SINGA_EACH(TransposeKernel<float, Bfloat16>);
SINGA_EACH(TransposeKernel<Bfloat16, float>);
SINGA_EACH(CopyColumnsKernel);
SINGA_TEAMS(DropoutKernel);
SINGA_TEAMS(CropKernel);
SINGA_TEAMS(DrawKernel);

SINGA_EACH(OneHotKernel);
SINGA_EACH(LookupKernel);
SINGA_EACH(LinkRowsKernel);
SINGA_EACH(LookupGradientKernel);
SINGA_TEAMS(ArgSortKernel);

SINGA_EACH(CellKernel);
SINGA_EACH(CellGradientKernel);

SINGA_TEAMS(SoftmaxKernel);
SINGA_TEAMS(SoftmaxGradientKernel);
SINGA_EACH(CrossEntropyGradientKernel);
SINGA_TEAMS(MetricKernel<CrossEntropyTerm>);
SINGA_TEAMS(MetricKernel<CorrectTerm>);
SINGA_TEAMS(MetricKernel<SquaresTerm>);

SINGA_EACH(LrnKernel);
SINGA_EACH(LrnRatioKernel);
SINGA_EACH(LrnGradientKernel);
SINGA_TEAMS(ColumnSumKernel<BatchNormTerms>);
SINGA_EACH(MomentsKernel);
SINGA_EACH(BatchNormKernel);
SINGA_EACH(BatchNormGradientKernel);

SINGA_TEAMS(ColumnSumKernel<MatrixTerms>);

SINGA_EACH(SetStateKernel);
SINGA_EACH(UpdateKernel);
SINGA_EACH(DescentFactorsKernel);

SINGA_EACH(PoolKernel);
SINGA_EACH(PoolGradientKernel);
SINGA_EACH(ConvolutionKernel);
SINGA_EACH(ImageGradientKernel);
SINGA_TEAMS(ColumnSumKernel<FilterGradientTerms>);

}  // namespace singa::cuda

#undef SINGA_EACH
#undef SINGA_TEAMS

#endif  // SINGA_DEVICE_CUDA_KERNEL_LIST_H_
