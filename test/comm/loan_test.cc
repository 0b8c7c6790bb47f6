// Payloads that stay in the sender's memory.

#include <gtest/gtest.h>

#include <utility>

#include "comm/small_job.h"

namespace singa {
namespace {

constexpr size_t kBytes = 10000;

TEST(LoanTest, AReceiverOnThisMachineReadsTheSendersMemory) {
  SmallJob job(OptionsFor(Route::kIpc));
  SharedMemory memory = job.Of(0).AllocateToLend(kBytes);
  ASSERT_EQ(memory.bytes.size(), kBytes);
  const std::span<std::byte> part = memory.bytes.subspan(64, 100);
  job.Of(0).SendZeroCopy(1, {.number = 5}, part);
  job.Of(0).Send(1, {}, part);
  const Message lent = job.Next(1);
  const Message copied = job.Next(1);
  part.back() = std::byte{7};

  // The message keeps the memory when both ends have let go of it.
  memory = {};
  job.ranks.clear();
  EXPECT_EQ(lent.header.number, 5);
  ASSERT_EQ(lent.payload.size(), 100);
  EXPECT_EQ(lent.payload.back(), std::byte{7});
  EXPECT_EQ(copied.payload.back(), std::byte{0});
}

TEST(LoanTest, NothingIsLentOverTcpOrInAJobOfOneProcess) {
  for (const Route route : {Route::kTcp, Route::kInproc})
    EXPECT_FALSE(
        SmallJob(OptionsFor(route)).Of(0).AllocateToLend(kBytes).owner);
}

TEST(LoanTest, NothingIsReceivedAfterALoanThatWentWithItsSender) {
  ZmqOptions options = OptionsFor(Route::kIpc);
  options.node_ranks = {0, 1, 2};
  SmallJob job(options);
  job.Of(0).Send(1, {.number = 1}, {});
  const std::span<std::byte> lent = job.Of(0).AllocateToLend(kBytes).bytes;
  job.Of(0).SendZeroCopy(1, {.number = 2}, lent);
  job.Of(0).Send(1, {.number = 3}, {});
  constexpr NodeId kFlushed[] = {1};
  job.Of(0).Close(kFlushed, kLong);
  job.ranks[0].reset();

  EXPECT_EQ(job.Next(1).header.number, 1);
  job.Of(2).Send(1, {.from = 2, .number = 4}, {});
  EXPECT_EQ(job.Next(1).header.number, 4);
  EXPECT_FALSE(job.Of(1).Receive(1, {}));
}

TEST(LoanTest, TheMemoryOfADroppedRankIsGivenBack) {
  SmallJob job(OptionsFor(Route::kIpc));
  SharedMemory memory = job.Of(1).AllocateToLend(kBytes);
  job.Of(1).SendZeroCopy(0, {.from = 1}, memory.bytes);
  job.Next(0);
  const SharedMemory::Handle handle = std::exchange(memory, {}).handle;
  job.ranks[1].reset();
  EXPECT_TRUE(SharedMemory::Attach(handle).owner);
  job.Of(0).Drop(1);
  job.Of(0).Receive(0, {});
  EXPECT_FALSE(SharedMemory::Attach(handle).owner);
}

TEST(SharedMemoryTest, AnIdIsNotEnoughToAttach) {
  const SharedMemory memory = SharedMemory::Create(kBytes);
  EXPECT_TRUE(SharedMemory::Attach(memory.handle).owner);
  EXPECT_FALSE(
      SharedMemory::Attach({memory.handle.id, memory.handle.token + 1}).owner);
}

}  // namespace
}  // namespace singa
