// Plans in bfloat16 and with joints, on the reference device.

#include "tensor/bfloat16.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "device/reference/reference_device.h"
#include "net/ir/effort.h"
#include "net/small_net.h"

namespace singa {
namespace {

std::string NormedConvolution(const std::string& name,
                              const std::string& source, int filters) {
  return LayerText(name + "_sums", "kConvolution", {source},
                   "convolution_conf { kernel: 3 pad: 1 "
                   "num_filters: " +
                       std::to_string(filters) + " } param {}") +
         LayerText(name, "kBM", {name + "_sums"});
}

// With more than 64 filters, a GPU would give its convolutions to cuDNN.
std::string ResidualNet(int filters, const std::string& function = "kSTanh") {
  return NormedConvolution("a", "data", filters) +
         LayerText("fa", function, {"a"}) +
         NormedConvolution("b", "fa", filters) +
         LayerText("sum", "kAdd", {"b", "fa"}) +
         LayerText("fb", function, {"sum"}) +
         LayerText("mean", "kGlobalPooling", {"fb"}) + Head("mean");
}

PlanRequest GpuRequest(bool bfloat16, bool joints = true) {
  PlanRequest request = RequestOf({6, 3, 5, 5});
  request.local_update = UpdateRule{.momentum = 0.9F};
  request.bfloat16 = bfloat16;
  request.joints = joints;
  return request;
}

template <typename Op>
std::vector<Op> AllIn(std::vector<Instruction> work) {
  std::vector<Op> ops;
  for (Instruction& instruction : work) {
    if (const Op* op = instruction.As<Op>()) ops.push_back(*op);
  }
  return ops;
}

// The change of all parameters in two steps.
std::vector<float> Changes(SmallNet& net) {
  std::vector<float> changes = net.AllParams();
  net.Step(0, 0.01F);
  net.Step(1, 0.01F);
  std::ranges::transform(net.AllParams(), changes, changes.begin(),
                         std::minus());
  return changes;
}

TEST(Bfloat16Test, RoundsToTheNearestWithTiesToEven) {
  const auto rounded = [](float x) { return static_cast<float>(Bfloat16{x}); };
  EXPECT_EQ(rounded(1 + 0x1p-8F), 1);
  EXPECT_EQ(rounded(1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_EQ(rounded(-1 - 0x1p-8F - 0x1p-20F), -1 - 0x1p-7F);
  EXPECT_EQ(rounded(-INFINITY), -INFINITY);
  EXPECT_TRUE(std::isnan(rounded(std::bit_cast<float>(0x7f800001))));
}

TEST(Bfloat16Test, StepsAsFloat32DoesUpToRounding) {
  for (const char* fields : {"", "micro_batches: 3"}) {
    SmallNet wide(ResidualNet(66), GpuRequest(false), MakeReferenceDevice(),
                  fields);
    SmallNet narrow(ResidualNet(66), GpuRequest(true), MakeReferenceDevice(),
                    fields);
    const std::vector<float> wanted = Changes(wide);
    const std::vector<float> found = Changes(narrow);
    const double error =
        RelativeError(found, wanted, std::vector<float>(wanted.size()));
    EXPECT_GT(error, 0);
    EXPECT_LT(error, 0.03);
  }
}

TEST(Bfloat16Test, CopiesOnlyWeightsAndHalvesTheActivations) {
  const auto program = [](bool bfloat16) {
    PlanRequest request = GpuRequest(bfloat16);
    request.inputs.at("data").shape = {64, 3, 32, 32};
    ParamTable table;
    return MakePlan(JobOf(ResidualNet(66, "kReLU")), request, table).program;
  };
  const auto moved = [](const Program& own) {
    int64_t bytes = 0;
    for (const Instruction& instruction : own.instructions)
      bytes += BytesMovedBy(instruction, own);
    return static_cast<double>(bytes);
  };
  const Program wide = program(false);
  const Program narrow = program(true);
  const auto copies = AllIn<WorkingCopy>(narrow.ungrouped);
  EXPECT_EQ(copies.size(), 3);
  for (const WorkingCopy& copy : copies)
    EXPECT_GE(narrow.tensors[copy.x.id].param, 0);
  EXPECT_LT(narrow.arena_bytes, 0.6 * static_cast<double>(wide.arena_bytes));
  EXPECT_NEAR(moved(narrow) / moved(wide), 0.52, 0.04);
}

TEST(Bfloat16Test, KeepsPredictionsAndTheSumsOfGradientsInFloat32) {
  const std::string layers = LayerText("y", "kInnerProduct", {"data"},
                                       "innerproduct_conf { num_output: 4 }") +
                             LayerText("loss", "kEuclideanLoss", {"y", "data"});
  PlanRequest request = GpuRequest(true);
  request.inputs.at("data").shape = {3, 4};
  ParamTable table;
  Program program =
      MakePlan(JobOf(layers, "micro_batches: 3"), request, table).program;
  for (const Dense& op : AllIn<Dense>(program.ungrouped)) {
    EXPECT_TRUE(op.x.is_bfloat16() && op.weights.is_bfloat16());
    EXPECT_FALSE(op.out.is_bfloat16());
  }
  for (const Elementwise& op : AllIn<Elementwise>(program.ungrouped))
    EXPECT_FALSE(op.epilogue.addend && op.out.is_bfloat16());
}

TEST(Bfloat16Test, RecomputationChangesNoBit) {
  SmallNet plain(ResidualNet(8), GpuRequest(true), MakeReferenceDevice());
  SmallNet again(ResidualNet(8), GpuRequest(true), MakeReferenceDevice(), "",
                 0);
  EXPECT_EQ(Changes(again), Changes(plain));
}

TEST(JointsTest, ChangeNoBitInFloat32) {
  constexpr const char* kClipped =
      "updater { type: kSGD clip_norm: 0.1 learning_rate { type: kFixed "
      "base_lr: 1 } }";
  SmallNet apart(ResidualNet(8), GpuRequest(false, false),
                 MakeReferenceDevice(), kClipped);
  SmallNet joined(ResidualNet(8), GpuRequest(false), MakeReferenceDevice(),
                  kClipped);
  EXPECT_EQ(Changes(joined), Changes(apart));
}

TEST(JointsTest, LeaveOneKernelForEachKindOfWork) {
  ParamTable table;
  const Program program =
      MakePlan(JobOf(ResidualNet(66, "kReLU"),
                     "updater { type: kSGD clip_norm: 1 learning_rate { type: "
                     "kFixed base_lr: 1 } }"),
               GpuRequest(true), table)
          .program;
  std::vector<std::string> joints;
  for (const Instruction& instruction : program.instructions) {
    const auto* joint = std::get_if<Joint>(&instruction.work);
    if (joint == nullptr) continue;
    joints.push_back(
        std::to_string(joint->operations.size()) + " to " +
        std::visit([](const auto& op) { return std::string{op.kName}; },
                   joint->operations.back()));
  }
  EXPECT_THAT(joints,
              testing::ElementsAre("3 to a working copy",
                                   "3 to the gradient of the cross-entropy",
                                   "2 to the sums for batch norm",
                                   "8 to the squares", "8 to an update"));
}

}  // namespace
}  // namespace singa
