// The passes for the tuned CPU kernels that join operations, and the one that
// saves activations in bfloat16.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "device/cpu/cpu_device.h"
#include "net/small_net.h"

namespace singa {
namespace {

// Its convolutions are direct, Winograd's, pointwise and strided.
std::string NormedNet(int blocks = 1) {
  std::string layers;
  std::string top = "data";
  const auto add = [&](const std::string& options) {
    const std::string name = "layer" + std::to_string(layers.size());
    layers +=
        LayerText(name + "c", "kConvolution", {top},
                  "convolution_conf { num_filters: 20 " + options + " }") +
        LayerText(name + "n", "kBM", {name + "c"}) +
        LayerText(name, "kSTanh", {name + "n"});
    top = name;
  };
  add("kernel: 3 pad: 1");
  for (int block = 0; block < blocks; ++block) {
    add("kernel: 3 pad: 1");
    add("kernel: 1");
  }
  add("kernel: 3 stride: 2");
  return layers + LayerText("mean", "kGlobalPooling", {top}) + Head("mean");
}

PlanRequest CpuRequest(const Shape& shape, bool tuned, bool bfloat16 = false) {
  PlanRequest request = RequestOf(shape);
  request.local_update = UpdateRule{.momentum = 0.9F};
  request.tuned_cpu = tuned;
  request.bfloat16 = bfloat16;
  return request;
}

int64_t CountJoints(const SmallNet& net, bool side_by_side) {
  return std::ranges::count_if(
      net.plan().program.instructions, [&](const Instruction& each) {
        const auto* joint = std::get_if<Joint>(&each.work);
        return joint != nullptr && joint->side_by_side == side_by_side;
      });
}

std::vector<float> Trained(SmallNet& net) {
  for (int step = 0; step < 2; ++step) net.Step(step, 0.01F);
  return net.AllParams();
}

void ExpectOnlyRounded(SmallNet& narrow, SmallNet& wide, double loss_error) {
  const std::vector<float> start = wide.AllParams();
  EXPECT_NEAR(narrow.Step(0, 0.01F), wide.Step(0, 0.01F), loss_error);
  const double error =
      RelativeError(narrow.AllParams(), wide.AllParams(), start);
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 0.03);
}

TEST(CpuPassesTest, SumsJoinTheirConvolutionsAndChangeNoBit) {
  const Shape shape{5, 3, 55, 53};
  SmallNet plain(NormedNet(), CpuRequest(shape, false), MakeCpuDevice(1));
  SmallNet joined(NormedNet(), CpuRequest(shape, true), MakeCpuDevice(3));
  SmallNet lean(NormedNet(), CpuRequest(shape, true), MakeCpuDevice(2), "", 1);
  EXPECT_EQ(CountJoints(joined, false), 6);
  EXPECT_LT(lean.plan().program.arena_bytes, joined.plan().program.arena_bytes);
  const std::vector<float> wanted = Trained(plain);
  EXPECT_EQ(Trained(joined), wanted);
  EXPECT_EQ(Trained(lean), wanted);
}

TEST(CpuPassesTest, SmallOperationsRunSideBySideAndChangeNoBit) {
  for (const Shape& shape : {Shape{4, 3, 5, 5}, Shape{4, 3, 19, 19}}) {
    SmallNet plain(NormedNet(), CpuRequest(shape, false), MakeCpuDevice(1));
    SmallNet joined(NormedNet(), CpuRequest(shape, true), MakeCpuDevice(3));
    EXPECT_GT(CountJoints(joined, true), 0);
    EXPECT_EQ(Trained(joined), Trained(plain));
  }
}

TEST(CpuPassesTest, Bfloat16SavesMemoryAndOnlyRoundsTheStep) {
  const Shape shape{4, 3, 20, 20};
  SmallNet wide(NormedNet(8), CpuRequest(shape, true), MakeCpuDevice(1));
  SmallNet narrow(NormedNet(8), CpuRequest(shape, true, true),
                  MakeCpuDevice(2));
  EXPECT_LT(narrow.plan().program.arena_bytes,
            wide.plan().program.arena_bytes * 2 / 3);
  ExpectOnlyRounded(narrow, wide, 0);
}

TEST(CpuPassesTest, Bfloat16CostsAShallowNetNoMemory) {
  const Job job =
      JobOf(LayerText("conv", "kConvolution", {"data"},
                      "convolution_conf { num_filters: 16 pad: 1 }") +
            LayerText("norm", "kBM", {"conv"}) +
            LayerText("relu", "kReLU", {"norm"}) +
            LayerText("pool", "kPooling", {"relu"},
                      "pooling_conf { kernel: 2 stride: 2 }") +
            Head("pool"));
  const auto bytes = [&](bool bfloat16) {
    ParamTable table;
    return MakePlan(job, CpuRequest({200, 3, 33, 35}, true, bfloat16), table)
        .program.arena_bytes;
  };
  EXPECT_EQ(bytes(true), bytes(false));
}

TEST(CpuPassesTest, Bfloat16OnlyRoundsTheStepOfAttention) {
  const std::string layers = LayerText("blocks", "kTransformer", {"data"},
                                       "transformer_conf { blocks: 4 }") +
                             Head("blocks");
  const Shape shape{6, 24, 32};
  SmallNet wide(layers, CpuRequest(shape, true), MakeCpuDevice(1));
  SmallNet narrow(layers, CpuRequest(shape, true, true), MakeCpuDevice(2));
  // Forward reads rounded queries and keys.
  ExpectOnlyRounded(narrow, wide, 0x1p-9);
}

}  // namespace
}  // namespace singa
