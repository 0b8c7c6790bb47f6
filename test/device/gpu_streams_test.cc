// The order of work on GPUs: memory, copies, replays, threads and sums.

#include <gmock/gmock.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <future>
#include <numeric>

#include "device/gpu_test.h"
#include "ops/all.h"

namespace singa {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Floats = std::vector<float>;

// Tensor 1 += tensor 0.
Kernel Accumulate(Gpu& gpu, int64_t count) {
  return gpu.Prepare(Elementwise{count, {1}, {1}, {.addend = {0}}});
}

// Calls work(i) on `count` threads.
void InParallel(int count, const auto& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i)
    threads.push_back(std::async(std::launch::async, work, i));
  for (std::future<void>& thread : threads) thread.get();
}

TEST_F(GpuTest, NamesItsGpusAndLibraries) {
  EXPECT_THAT(Open()->Name(), HasSubstr(platform_->Models()[0]));
  EXPECT_THAT(platform_->Versions(), HasSubstr("cuDNN 9."));
  EXPECT_THROW(Open(GpuCount()), InputError);
}

TEST_F(GpuTest, AllocatesZeros) {
  const auto gpu = Open();
  Put(*gpu, Floats(1000, 7));
  const Buffer buffer = gpu->Allocate(4000);
  EXPECT_THAT(Get(*Open(), buffer, 1000 + kTensorAlignment / 4), Each(0));
  EXPECT_EQ(As(gpu->AllocatePinned(4000))[999], 0);
}

TEST_F(GpuTest, SaysHowMuchMemoryIsMissingAndGoesOn) {
  const auto gpu = Open();
  EXPECT_GT(gpu->FreeMemory().bytes, 0);
  EXPECT_THAT(
      [&] { gpu->Allocate(int64_t{5} << 40); },
      ThrowsMessage<RunError>(testing::ContainsRegex(
          "GPU 0 is out of memory: 5.* TiB is wanted, and .* of .* is free")));
  EXPECT_THAT(Get(*gpu, Put(*gpu, Floats{1, 2}), 2), ElementsAre(1, 2));
}

TEST_F(GpuTest, UploadsWaitForTheWorkThatReadsTheirDestination) {
  const auto gpu = Open();
  for (const int count : {5, 70001, 300007}) {
    const Buffer batch = Put(*gpu, Floats(count));
    const Buffer total = Put(*gpu, Floats(count));
    const std::array<void*, 2> addresses{batch.get(), total.get()};
    const Replay step =
        gpu->Record({Accumulate(*gpu, count)}, addresses, nullptr);
    Floats host(count);
    for (int i = 1; i <= 40; ++i) {
      std::fill(host.begin(), host.end(), i);
      gpu->Upload(host.data(), 4 * count, batch.get());
      step({.step = i});
    }
    EXPECT_TRUE(Get(*gpu, total, count) == Floats(count, 820)) << count;
  }
}

TEST_F(GpuTest, UploadsALargeTensorInChunks) {
  const auto gpu = Open();
  std::vector<int64_t> values((9 << 20) + 3);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(Get<int64_t>(*gpu, Put(*gpu, values), values.size()) == values);
}

TEST_F(GpuTest, SideCopiesFollowTheWorkQueuedSoFar) {
  const auto gpu = Open();
  const Buffer ones = Put(*gpu, Floats(3, 1));
  const Buffer total = gpu->Allocate(12);
  const Buffer pinned = gpu->AllocatePinned(12);
  const std::array<void*, 2> addresses{ones.get(), total.get()};
  const Kernel add = Accumulate(*gpu, 3);
  const auto copy = gpu->NewSideCopy();
  for (int i = 1; i <= 3; ++i) {
    add.run({addresses, nullptr, {}});
    copy->Start(total.get(), 12, pinned.get());
    copy->Wait();
    EXPECT_TRUE(copy->IsDone());
    EXPECT_EQ(As(pinned)[2], i);
  }
  gpu->Copy(ones.get(), 12, pinned.get());
  copy->Start(nullptr, 0, nullptr);
  copy->Wait();
  EXPECT_EQ(As(pinned)[2], 1);
}

TEST_F(GpuTest, CopiesBetweenGpusDirectlyAndThroughPinnedMemory) {
  const auto source = Open();
  const Buffer values = Put(*source, Floats{1, 2, 3});
  const Buffer pinned = source->AllocatePinned(12);
  source->Copy(values.get(), 12, pinned.get());
  source->Synchronize();
  for (int index = 0; index < GpuCount(); ++index) {
    const auto gpu = Open(index);
    const Buffer staged = gpu->Allocate(12);
    gpu->Copy(pinned.get(), 12, staged.get());
    EXPECT_THAT(Get(*gpu, staged, 3), ElementsAre(1, 2, 3));
    const bool is_peer = gpu->EnablePeer(0);
    EXPECT_EQ(source->EnablePeer(index), is_peer);
    if (!is_peer) continue;
    const Buffer direct = gpu->Allocate(12);
    gpu->Copy(values.get(), 12, direct.get());
    EXPECT_THAT(Get(*gpu, direct, 3), ElementsAre(1, 2, 3));
  }
}

TEST_F(GpuTest, ThreadsRecordWhileOthersAllocateOnTheSameGpu) {
  InParallel(3, [&](int thread) {
    for (int round = 0; round < 4; ++round) {
      const auto gpu = Open();
      const Buffer x = Put(*gpu, Floats{1, static_cast<float>(thread)});
      const Buffer total = gpu->Allocate(4);
      const std::array<void*, 2> addresses{x.get(), total.get()};
      std::vector<Kernel> kernels(50, Accumulate(*gpu, 1));
      kernels[0] = gpu->Prepare(Dense{1, 2, 1, false, {0}, {0}, {}, {1}});
      const Buffer scratch = gpu->Allocate(kernels[0].scratch_bytes);
      const Replay step = gpu->Record(kernels, addresses, scratch.get());
      for (int i = 0; i < 3; ++i) step({});
      EXPECT_THAT(Get(*gpu, total, 1), ElementsAre(50 + thread * thread));
    }
  });
}

class GpuGroupTest : public GpuTest {
 protected:
  void Join(std::chrono::milliseconds timeout, int size = 0) {
    setenv("NCCL_SOCKET_IFNAME", "=lo", /*overwrite=*/0);
    if (size == 0) size = GpuCount();
    std::vector<Gpu*> members;
    members.reserve(size);
    for (int index = 0; index < size; ++index)
      members.push_back(gpus_.emplace_back(Open(index)).get());
    group_ =
        platform_->Join(members, {platform_->NewGroupId(), 0, size}, timeout);
  }

  // Makes every kind of call between replays, on a thread for each GPU.
  void CheckSteps() {
    constexpr int kSlice = 600;
    const int size = static_cast<int>(gpus_.size());
    // Equal slices, then a set whose last slice is short.
    const int even = size * kSlice;
    const int count = 2 * even - 7;
    InParallel(size, [&](int rank) {
      Gpu& gpu = *gpus_[rank];
      ProcessGroup& group = *group_[rank];
      const Buffer gradient = gpu.Allocate(4 * count);
      const Buffer total = gpu.Allocate(4 * count);
      const std::array<void*, 2> addresses{gradient.get(), total.get()};
      const Replay update =
          gpu.Record({Accumulate(gpu, count)}, addresses, nullptr);
      const std::span all(As(gradient), count);
      for (int step = 1; step <= 4; ++step) {
        gpu.Upload(Floats(count, step * (rank + 1)).data(), 4 * count,
                   gradient.get());
        const auto first = group.ReduceScatter(all.first(even), kSlice);
        const Buffer wide = Put(gpu, std::vector<double>{1 + 0x1p-40});
        group.Sum(As<double>(wide), 1);
        group.Wait(group.ReduceScatter(all.subspan(even), kSlice));
        group.Wait(first);
        const auto gather = group.AllGather(all.first(even), kSlice);
        group.Wait(group.AllGather(all.subspan(even), kSlice));
        group.Wait(gather);
        update({.step = step});
        EXPECT_THAT(Get<double>(gpu, wide, 1),
                    ElementsAre(size * (1 + 0x1p-40)));
      }
      EXPECT_THAT(Get(gpu, total, count), Each(5 * size * (size + 1)));

      const Buffer ring = Put(gpu, Floats{static_cast<float>(rank), -1});
      const int before = (rank + size - 1) % size;
      group.Trade(
          std::array{ProcessGroup::Parcel{(rank + 1) % size, {As(ring), 1}}},
          std::array{ProcessGroup::Parcel{before, {As(ring) + 1, 1}}});
      EXPECT_THAT(Get(gpu, ring, 2), ElementsAre(rank, before));
    });
  }

  std::vector<std::unique_ptr<Gpu>> gpus_;
  std::vector<std::unique_ptr<ProcessGroup>> group_;
};

TEST_F(GpuGroupTest, OneRankMakesEveryKindOfCall) {
  Join(kLongTimeout, 1);
  CheckSteps();
}

TEST_F(GpuGroupTest, AllGpusMakeEveryKindOfCall) {
  if (GpuCount() < 2) GTEST_SKIP() << "Needs two GPUs";
  EXPECT_NE(platform_->Identity(0), platform_->Identity(1));
  Join(kLongTimeout);
  CheckSteps();
}

TEST_F(GpuGroupTest, AbandoningEndsAWait) {
  Join(kLongTimeout);
  const Buffer value = gpus_[0]->Allocate(8);
  const auto abandoned =
      std::async(std::launch::async, [&] { group_[0]->Abandon(); });
  EXPECT_THROW(
      {
        group_[0]->Sum(As<double>(value), 1);
        abandoned.wait();
        gpus_[0]->Synchronize();
      },
      RunError);
  EXPECT_THROW(gpus_[0]->Synchronize(), RunError);
}

TEST_F(GpuGroupTest, NamesTheWorkerThatMissesASum) {
  if (GpuCount() < 2) GTEST_SKIP() << "Needs two GPUs";
  Join(std::chrono::milliseconds(100));
  const Buffer value = gpus_[0]->Allocate(8);
  EXPECT_THAT(
      [&] { group_[0]->Sum(As<double>(value), 1); },
      ThrowsMessage<RunError>(HasSubstr("GPU 0 waited 0.1 s for GPU 1")));
}

}  // namespace
}  // namespace singa
