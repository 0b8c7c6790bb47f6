// Every kernel. Include it after defining LaunchEach and LaunchTeams.

#ifndef SINGA_DEVICE_CUDA_KERNEL_LIST_H_
#define SINGA_DEVICE_CUDA_KERNEL_LIST_H_

#include "device/cuda/elementwise_kernels.h"
#include "device/cuda/index_kernels.h"
#include "device/cuda/launch.h"
#include "device/cuda/loss_kernels.h"
#include "device/cuda/normalisation_kernels.h"
#include "device/cuda/patches.h"
#include "device/cuda/pool_kernels.h"
#include "device/cuda/recurrence_kernels.h"
#include "device/cuda/sum_kernels.h"
#include "device/cuda/update_kernels.h"

#define SINGA_EACH(...) \
  template cudaError_t LaunchEach(cudaStream_t, int, const __VA_ARGS__&)
#define SINGA_PACKS(...)               \
  SINGA_EACH(InPacks<1, __VA_ARGS__>); \
  SINGA_EACH(InPacks<kWide, __VA_ARGS__>)
#define SINGA_TEAMS(...)                                          \
  template cudaError_t LaunchTeams(cudaStream_t, const TeamGrid&, \
                                   const __VA_ARGS__&)

namespace singa::cuda {

SINGA_PACKS(ElementwiseKernel<float>);
SINGA_PACKS(ElementwiseKernel<Bfloat16>);
SINGA_PACKS(NarrowKernel);
SINGA_EACH(TransposeKernel<float, float>);
SINGA_EACH(TransposeKernel<float, Bfloat16>);
SINGA_EACH(TransposeKernel<Bfloat16, float>);
SINGA_EACH(CopyColumnsKernel);
SINGA_TEAMS(DropoutKernel);
SINGA_TEAMS(CropKernel);
SINGA_TEAMS(RandomValuesKernel);

SINGA_EACH(OneHotKernel);
SINGA_PACKS(LookupKernel);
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
SINGA_TEAMS(MetricKernel<PointwiseLossTerm>);
SINGA_EACH(PointwiseLossGradientKernel);

SINGA_EACH(LrnKernel);
SINGA_EACH(LrnRatioKernel);
SINGA_EACH(LrnGradientKernel);
SINGA_TEAMS(ColumnSumKernel<BatchNormTerms<1, false>>);
SINGA_TEAMS(ColumnSumKernel<BatchNormTerms<1, true>>);
SINGA_TEAMS(ColumnSumKernel<BatchNormTerms<kWide, true>>);
SINGA_EACH(MomentsKernel);
SINGA_PACKS(BatchNormKernel);
SINGA_PACKS(BatchNormGradientKernel);

SINGA_TEAMS(ColumnSumKernel<MatrixTerms>);

SINGA_EACH(SetStateKernel);
SINGA_PACKS(UpdateKernel);
SINGA_EACH(DescentFactorsKernel);

SINGA_PACKS(PoolKernel);
SINGA_PACKS(PoolGradientKernel);

SINGA_EACH(PadChannelsKernel);
SINGA_PACKS(JoinPartsKernel<Finished>);
SINGA_PACKS(JoinPartsKernel<Updater>);
SINGA_TEAMS(ColumnSumKernel<FilterGradientTerms>);

}  // namespace singa::cuda

#undef SINGA_EACH
#undef SINGA_PACKS
#undef SINGA_TEAMS

#endif  // SINGA_DEVICE_CUDA_KERNEL_LIST_H_
