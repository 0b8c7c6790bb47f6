// What only the stand-in can show: failures, and which calls are made.

#include <gmock/gmock.h>

#include <array>
#include <chrono>

#include "base/lost_peer.h"
#include "cuda/stand_in/stand_in.h"
#include "device/gpu_test.h"
#include "device/operation_case.h"

namespace singa {

std::unique_ptr<GpuPlatform> LoadTestedGpus() {
  stand_in::Reset();
  return stand_in::Load();
}

namespace {

using stand_in::Calls;
using testing::HasSubstr;

template <typename Error = RunError>
auto ThrowsWith(const auto&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(HasSubstr(parts)...));
}

TEST(CudaPlatformTest, SaysWhyThereIsNoGpu) {
  stand_in::Reset({.driver = 0});
  EXPECT_THAT(stand_in::Load,
              ThrowsWith<InputError>("no NVIDIA driver", "libcuda"));
  stand_in::Reset({.driver = 11040});
  EXPECT_THAT(stand_in::Load, ThrowsWith<InputError>("too old", "CUDA 11.4"));
  stand_in::Reset({.gpus = 0});
  EXPECT_THAT(stand_in::Load,
              ThrowsWith<InputError>("no GPU", "CUDA_VISIBLE_DEVICES"));
}

TEST(CudaPlatformTest, RefusesWhatAGpuIsTooOldFor) {
  stand_in::Reset({.capability = 70});
  EXPECT_THAT([] { stand_in::Load()->Open(1, Precision::kFloat32); },
              ThrowsWith<InputError>("GPU 1", "7.0", "needs 7.5"));
  stand_in::Reset({.capability = 75});
  const auto platform = stand_in::Load();
  EXPECT_EQ(platform->Open(2, Precision::kFloat32)->index(), 2);
  EXPECT_THAT([&] { platform->Open(0, Precision::kTf32); },
              ThrowsWith<InputError>("TF32 needs 8.0", "precision"));
  EXPECT_THAT([&] { platform->Open(0, Precision::kBfloat16); },
              ThrowsWith<InputError>("bfloat16 needs 8.0", "precision"));
}

TEST(CudaPlatformTest, TrustsPeerAccessOnlyIfACopyArrives) {
  for (const bool arrives : {true, false}) {
    stand_in::Reset({.peer_copies_arrive = arrives});
    const auto platform = stand_in::Load();
    EXPECT_EQ(platform->Open(0, Precision::kFloat32)->EnablePeer(1), arrives);
  }
  stand_in::Reset();
}

TEST(CudaPlatformTest, KnowsWhenGpusAreNoPeers) {
  stand_in::Reset({.peer_access = false});
  const auto platform = stand_in::Load();
  const auto gpu = platform->Open(0, Precision::kFloat32);
  EXPECT_TRUE(gpu->EnablePeer(0));
  EXPECT_FALSE(gpu->EnablePeer(1));
}

// The stand-in gives each stretch a millisecond.
TEST(CudaPlatformTest, CountsEachTimedStretchOnceItHasRun) {
  stand_in::Reset();
  const auto platform = stand_in::Load();
  const auto gpu = platform->Open(0, Precision::kFloat32);
  const Buffer memory = gpu->Allocate(sizeof(int));
  double seconds = 0;
  for (int i = 0; i < 5; ++i)
    seconds +=
        gpu->SecondsOf([&] { gpu->Upload(&i, sizeof(i), memory.get()); });
  gpu->Synchronize();
  EXPECT_NEAR(seconds + gpu->SecondsOf([] {}), 5e-3, 1e-9);
}

class CudaTest : public GpuTest {
 protected:
  void TearDown() override { EXPECT_EQ(stand_in::LiveAllocations(), 0); }

  // AnyDense and AnyConvolution are large enough for cuBLAS and cuDNN. The
  // first result is x[0] * w[0].
  Dense AnyDense(double first = 1) {
    return {330,
            320,
            322,
            false,
            Impulse(330 * 320, first),
            Impulse(320 * 322, 1),
            Impulse(322, 0),
            c_.Result(330 * 322)};
  }
  Convolution AnyConvolution(double first = 1) {
    return {{1, 130, {4, 3}, {4, 3}},  135, Impulse(16 * 130, first),
            Impulse(135 * 130 * 9, 1), {},  c_.Result(4 * 135)};
  }

  Tensor Impulse(int count, double first) {
    std::vector<double> values(count);
    values[0] = first;
    return c_.Floats(values);
  }

  OperationCase c_{0};
};

TEST_F(CudaTest, FailuresNameTheGpuTheCallAndTheSizes) {
  const Dense dense = AnyDense();
  for (const char* call :
       {"cublasCreate", "cublasGemmEx", "cudaLaunchKernel"}) {
    const auto gpu = Open(1);
    stand_in::FailNext(call);
    EXPECT_THAT(
        [&] { c_.Run(dense, *gpu); },
        ThrowsWith("GPU 1: ", call, "a matmul of (330, 320) and (320, 322)."));
  }
  const Convolution convolution = AnyConvolution();
  for (const char* call : {"cudnnCreate", "cudnnConvolutionForward"}) {
    stand_in::FailNext(call);
    EXPECT_THAT(
        [&] { c_.Run(convolution, *Open()); },
        ThrowsWith(call, "CUDNN_STATUS_EXECUTION_FAILED: cuDNN's reason",
                   "135-filter convolution of (1, 130, 4, 4) with window 3x3"));
  }
}

TEST_F(CudaTest, NoFailureOfTheRuntimeIsMissed) {
  const Dense dense = AnyDense();
  for (const char* call :
       {"cudaSetDevice", "cudaMalloc", "cudaHostAlloc", "cudaMemsetAsync",
        "cudaMemcpyAsync", "cudaStreamCreateWithPriority",
        "cudaStreamSynchronize", "cudaStreamWaitEvent",
        "cudaEventCreateWithFlags", "cudaEventRecord", "cudaEventSynchronize",
        "cudaStreamBeginCapture", "cudaGraphInstantiate", "cudaGraphUpload",

        "cudaGraphLaunch", "cublasSetStream", "cublasSetWorkspace"}) {
    stand_in::FailNext(call);
    EXPECT_THAT([&] { c_.Run(dense, *Open(), 2); },
                ThrowsWith("GPU 0: ", call));
  }
}

TEST_F(CudaTest, TheFirstReplayTiesAFaultToItsKernel) {
  const auto gpu = Open();
  const Buffer values = gpu->Allocate(64);
  const std::array<void*, 1> addresses{values.get()};
  const Kernel map = gpu->Prepare(Elementwise{.count = 7, .out = {0}});
  const Kernel faulty{.run = [&](const Frame& frame) {
    stand_in::FaultInNextKernel();
    EXPECT_THAT([&] { map.run(frame); },
                ThrowsWith("cudaErrorIllegalAddress",
                           "an elementwise operation of (7)"));
  }};
  gpu->Record({map, faulty}, addresses, nullptr)({});
}

TEST_F(CudaTest, LaterReplaysLaunchOneGraphAndWaitForNothing) {
  const auto gpu = Open();
  const Buffer values = gpu->Allocate(64);
  const std::array<void*, 1> addresses{values.get()};
  const Replay step = gpu->Record(
      std::vector<Kernel>(9, gpu->Prepare(Elementwise{.count = 7, .out = {0}})),
      addresses, nullptr);
  step({.step = 0});
  stand_in::FailNext("cudaLaunchKernel");
  EXPECT_THROW(step({.step = 1}), RunError);
  step({.step = 1});
  stand_in::Reset();
  step({.step = 2});
  step({.step = 2});
  EXPECT_EQ(Calls("cudaGraphLaunch"), 2);
  EXPECT_EQ(Calls("cudaLaunchKernel"), 1);  // The new state.
  EXPECT_EQ(Calls("cudaEventSynchronize") + Calls("cudaMemcpyAsync"), 0);
}

TEST_F(CudaTest, UploadsWaitOnlyWhenFarAhead) {
  const auto gpu = Open();
  const std::vector<float> batch(200000);
  const Buffer buffer = Put(*gpu, batch);
  for (int i = 0; i < 3; ++i) gpu->Upload(batch.data(), 800000, buffer.get());
  EXPECT_EQ(Calls("cudaEventSynchronize"), 0);
  for (int i = 0; i < 3; ++i) gpu->Upload(batch.data(), 800000, buffer.get());
  EXPECT_GT(Calls("cudaEventSynchronize"), 0);
}

TEST_F(CudaTest, UsesWinogradOnlyIfAllowed) {
  Convolution op = AnyConvolution();
  c_.Run(op, *Open());
  EXPECT_EQ(Calls("cudnnConvolutionForward"), 1);
  EXPECT_EQ(Calls("Winograd"), 0);
  op.fast = true;
  c_.Run(op, *Open());
  EXPECT_EQ(Calls("Winograd"), 1);
}

TEST_F(CudaTest, GivesCudnnWideGroupsButNoDepthwiseConvolution) {
  Convolution op = AnyConvolution();
  op.filters = op.groups = op.windows.channels;
  c_.Run(op, *Open());
  EXPECT_EQ(Calls("cudnnConvolutionForward"), 0);
  op.groups = 5;
  c_.Run(op, *Open());
  EXPECT_EQ(Calls("cudnnConvolutionForward"), 1);
}

TEST_F(CudaTest, EachPrecisionReachesOurMatmulAndBothLibraries) {
  constexpr double kValue = 1 + 0x1p-7 + 0x1p-10 + 0x1p-20;
  const Tensor x = Impulse(1, kValue);
  const Tensor one = Impulse(1, 1);
  const Tensor out = c_.Result(1);
  const Dense dense = AnyDense(kValue);
  const Convolution convolution = AnyConvolution(kValue);
  const std::array<std::pair<Operation, Tensor>, 5> cases{
      {{Dense{1, 1, 1, false, x, one, {}, out}, out},
       {Convolution{{1, 1}, 1, x, one, {}, out}, out},
       {dense, dense.out},
       {Matmul{2, 1, 1, 1, false, false, 1, dense.x, dense.weights, dense.out},
        dense.out},
       {convolution, convolution.out}}};
  for (const auto& each : cases) {
    const auto result = [&](Precision precision) {
      return c_.Run(each.first, *Open(0, precision))[each.second.id][0];
    };
    EXPECT_EQ(result(Precision::kFloat32), kValue);
    EXPECT_EQ(result(Precision::kTf32), 1 + 0x1p-7 + 0x1p-10);
    // cuDNN takes float32 tensors to no less than TF32.
    EXPECT_EQ(result(Precision::kBfloat16),
              1 + 0x1p-7 + (each.second == convolution.out ? 0x1p-10 : 0));
  }
  EXPECT_EQ(Calls("cublasGemmEx"), 3);
  EXPECT_EQ(Calls("cublasGemmStridedBatchedEx"), 3);
  EXPECT_EQ(Calls("cudnnConvolutionForward"), 3);
}

TEST_F(CudaTest, AFastPathThatIsWrongFailsBeforeItsFirstUse) {
  Dense dense = AnyDense(1);
  dense.bias = c_.Floats(dense.columns);
  Operation operation = dense;
  ASSERT_TRUE(c_.StoreInBfloat16(operation, 1));
  stand_in::Reset({.drops_biases = true});
  EXPECT_THAT([&] { Open(0, Precision::kBfloat16)->Prepare(operation); },
              ThrowsWith<RunError>("cuBLASLt failed its check", "kTF32"));
}

// One thread can play both workers, since ReduceScatter does not wait.
class CudaGroupTest : public CudaTest {
 protected:
  struct Pair {
    Pair(GpuPlatform& platform, std::chrono::milliseconds timeout)
        : gpus{platform.Open(1, Precision::kFloat32),
               platform.Open(3, Precision::kFloat32)},
          values{gpus[0]->Allocate(64), gpus[1]->Allocate(64)},
          group(platform.Join(std::array{gpus[0].get(), gpus[1].get()},
                              {platform.NewGroupId(), 0, 2}, timeout)) {}

    void Sum(int64_t first_count = 4) {
      const auto sum =
          group[0]->ReduceScatter(std::span(As(values[0]), first_count), 2);
      group[1]->ReduceScatter({As(values[1]), 4}, 2);
      group[0]->Wait(sum);
      gpus[0]->Synchronize();
    }

    std::array<std::unique_ptr<Gpu>, 2> gpus;
    std::array<Buffer, 2> values;
    std::vector<std::unique_ptr<ProcessGroup>> group;
  };
};

TEST_F(CudaGroupTest, AbortsASumThatNeverEnds) {
  Pair pair(*platform_, std::chrono::milliseconds(50));
  stand_in::StallSums();
  EXPECT_THAT([&] { pair.Sum(); },
              ThrowsWith("no progress in 0.05 s", "1 of its calls"));
  // The other GPU's stream runs on, with values that nobody may read.
  EXPECT_THAT([&] { Get(*pair.gpus[1], pair.values[1], 4); },
              ThrowsWith("no progress", "GPU 1"));
  pair.group.clear();  // Waits for the abort, without which it would hang.
  EXPECT_EQ(Calls("ncclCommAbort"), 2);
}

TEST_F(CudaGroupTest, GivesNcclNothingUntilAllHaveAsked) {
  Pair pair(*platform_, kLongTimeout);
  pair.group[0]->ReduceScatter({As(pair.values[0]), 4}, 2);
  pair.gpus[0]->Allocate(8);
  pair.gpus[0]->Synchronize();
  EXPECT_EQ(Calls("ncclReduceScatter"), 0);
  pair.group[1]->ReduceScatter({As(pair.values[1]), 4}, 2);
  EXPECT_EQ(Calls("ncclReduceScatter"), 2);
}

TEST_F(CudaGroupTest, ReportsNcclsFailures) {
  for (const char* call : {"ncclGetUniqueId", "ncclCommInitRankConfig",
                           "ncclGroupEnd", "ncclCommGetAsyncError"}) {
    stand_in::FailNext(call);
    EXPECT_THAT([&] { Pair(*platform_, kLongTimeout); },
                ThrowsWith("nccl", "system error: NCCL's reason"));
  }
  for (const char* call :
       {"ncclReduceScatter", "ncclGroupEnd", "ncclCommGetAsyncError"}) {
    Pair pair(*platform_, kLongTimeout);
    stand_in::FailNext(call);
    EXPECT_THAT(
        [&] { pair.Sum(); },
        ThrowsWith("a reduce-scatter of 4 values failed", "NCCL's reason"));
    EXPECT_THROW(pair.gpus[0]->Synchronize(), RunError);
  }
}

TEST_F(CudaGroupTest, RefusesSumsOfDifferentSizes) {
  Pair pair(*platform_, kLongTimeout);
  EXPECT_THAT([&] { pair.Sum(5); },
              ThrowsWith("GPUs 1 and 3 disagree", "of 5 values", "of 4"));
}

// One thread can also play two processes, which have one GPU each.
class CudaProcessesTest : public CudaTest {
 protected:
  struct Process {
    Process(GpuPlatform& platform, const std::string& id, int rank,
            std::chrono::milliseconds timeout)
        : gpu(platform.Open(rank, Precision::kFloat32)),
          values(gpu->Allocate(64)),
          group(std::move(platform.Join(std::array{gpu.get()}, {id, rank, 2},
                                        timeout)[0])) {}

    [[nodiscard]] std::span<float> Floats() const { return {As(values), 4}; }

    std::unique_ptr<Gpu> gpu;
    Buffer values;
    std::unique_ptr<ProcessGroup> group;
  };
  static constexpr std::chrono::milliseconds kShort{50};
};

TEST_F(CudaProcessesTest, ARankThatIsMissingOrCutOffIsALostPeer) {
  for (const bool is_cut_off : {false, true}) {
    Process own(*platform_, platform_->NewGroupId(), 1, kShort);
    own.group->Wait(own.group->AllGather(own.Floats(), 2));
    if (is_cut_off) stand_in::FailNext("ncclCommGetAsyncError");
    for (int again = 0; again < 2; ++again)
      EXPECT_THAT([&] { own.gpu->Synchronize(); },
                  ThrowsWith<LostPeerError>(is_cut_off ? "system error"
                                                       : "no progress"));
  }
}

TEST_F(CudaProcessesTest, SendsWaitForTheirReceivers) {
  const std::string id = platform_->NewGroupId();
  std::array processes{Process(*platform_, id, 0, kShort),
                       Process(*platform_, id, 1, kShort)};
  for (Process& each : processes) {
    const std::array parcel{
        ProcessGroup::Parcel{1 - each.group->rank(), each.Floats()}};
    each.group->Trade(parcel, {});
    each.group->Trade({}, parcel);
  }
  EXPECT_THAT([&] { processes[0].gpu->Synchronize(); },
              ThrowsWith<LostPeerError>("no progress"));
}

}  // namespace
}  // namespace singa
