#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "net/small_net.h"

namespace singa {
namespace {

// The second of two workers, with two tensor-parallel dense layers.
class PartitionTest : public ::testing::Test {
 protected:
  PartitionTest() {
    PlanRequest request = RequestOf({6, 20});
    const Plan whole = MakePlan(job_, request, table_);
    request.splits = SplitNet(
        whole.layers, std::vector(whole.layers.size(), Split::kFeature), 2);
    ShardFinder shards(table_);
    shards.AddNet(whole.layers, request.splits);
    for (int param = 0; param < std::ssize(table_); ++param)
      table_[param].holders = shards.HoldersOf(param);
    request.worker = 1;
    request.workers = 2;
    request.local_update = UpdateRule();
    request.updates_only_shards = true;
    plan_ = MakePlan(job_, request, table_);
  }

  Job job_ = JobOf(LayerText("a", "kInnerProduct", {"data"},
                             "innerproduct_conf { num_output: 9 } param {}") +
                   LayerText("relu", "kReLU", {"a"}) +
                   LayerText("b", "kInnerProduct", {"relu"},
                             "innerproduct_conf { num_output: 4 } param {}") +
                   LayerText("loss", "kSoftmaxLoss", {"b", "data"}));
  ParamTable table_;
  Plan plan_;
};

TEST_F(PartitionTest, InputGradientIsSentBeforeTheShardIsUpdated) {
  std::vector<std::string> steps;
  for (Instruction& instruction : plan_.program.instructions) {
    if (const auto* send = std::get_if<Send>(&instruction.work))
      steps.push_back("send " + std::to_string(send->count));
    if (const auto* receive = std::get_if<Receive>(&instruction.work))
      steps.push_back("receive " + std::to_string(receive->count));
    if (const auto* matmul = instruction.As<DenseWeightGradient>();
        matmul != nullptr && matmul->target.weights)
      steps.push_back("update " +
                      std::to_string(matmul->rows * matmul->columns));
  }
  // The data and the labels are read where they are needed.
  EXPECT_THAT(steps, ::testing::ElementsAre("send 30", "receive 24", "send 6",
                                            "receive 6", "send 6", "receive 6",
                                            "send 24", "update 18",
                                            "receive 30", "update 100"));
}

TEST_F(PartitionTest, AWorkerStoresOnlyItsShardsAndNoGradient) {
  const ParamLayout layout(table_, 1);
  EXPECT_EQ(layout.trained_values, 0);
  EXPECT_EQ(layout.shard_values,
            ParamLayout::Padded(5 * 20) + ParamLayout::Padded(2 * 9));
  EXPECT_TRUE(plan_.gradients.empty());
}

}  // namespace
}  // namespace singa
