#include "exchange/message_group.h"

#include <gmock/gmock.h>

#include <future>
#include <vector>

#include "exchange/one_process.h"

namespace singa {
namespace {

// The second of two groups, whose last worker has no work.
class MessageGroupTest : public testing::Test {
 protected:
  static constexpr int kBusy = 4;
  // The third slice is short, and the fourth empty.
  static constexpr int64_t kSlice = 3000;
  static constexpr int64_t kValues = 2 * kSlice + 7;

  ~MessageGroupTest() override { process_.network.transport.Close({}, {}); }

  OneProcess process_{{.worker_groups = 2,
                       .workers_per_group = kBusy + 1,
                       .workers_per_process = 2 * (kBusy + 1)}};
  std::vector<std::vector<float>> gradients_{kBusy}, weights_{kBusy};
};

TEST_F(MessageGroupTest, SumsInWorkerOrderWhicheverTransferStartsFirst) {
  const auto work = [&](int rank) {
    Mailbox mailbox(process_.network, process_.nodes.Worker({1, rank}));
    MessageGroup group(mailbox, {1, rank}, kBusy);
    // In worker order, the second term is rounded away and the last is kept.
    gradients_[rank].assign(kValues,
                            std::vector{1e8F, 1.0F, -1e8F, 3.0F}[rank]);
    weights_[rank].assign(kValues, static_cast<float>(rank));
    ProcessGroup::Transfer gather = ProcessGroup::kNoTransfer;
    if (rank % 2 == 0) gather = group.AllGather(weights_[rank], kSlice);
    const auto scatter = group.ReduceScatter(gradients_[rank], kSlice);
    if (rank % 2 == 1) gather = group.AllGather(weights_[rank], kSlice);
    group.Wait(scatter);
    group.Wait(gather);
  };
  std::vector<std::future<void>> threads(kBusy);
  for (int rank = 0; rank < kBusy; ++rank)
    threads[rank] = std::async(std::launch::async, work, rank);
  for (std::future<void>& thread : threads) thread.get();

  for (int64_t i = 0; i < kValues; ++i) {
    const int64_t owner = i / kSlice;
    ASSERT_EQ(gradients_[owner][i], 3) << i;
    for (const std::vector<float>& own : weights_)
      ASSERT_EQ(own[i], owner) << i;
  }
}

TEST_F(MessageGroupTest, InterruptEndsTheWaitForAWorkerThatIsLate) {
  Mailbox mailbox(process_.network, process_.nodes.Worker({1, 0}));
  MessageGroup group(mailbox, {1, 0}, kBusy);
  weights_[0].resize(kValues);
  const auto gather = group.AllGather(weights_[0], kSlice);
  EXPECT_FALSE(group.IsDone(gather));
  process_.network.transport.Interrupt();
  EXPECT_THROW(group.Wait(gather), Interrupted);
}

}  // namespace
}  // namespace singa
