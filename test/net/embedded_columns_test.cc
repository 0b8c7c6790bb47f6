// An input whose samples end in codes, against the same net on their vectors.

#include <gtest/gtest.h>

#include <array>

#include "device/cpu/cpu_device.h"
#include "net/small_net.h"

namespace singa {
namespace {

// Rows of one dense value, a code below 3 and a code below 4.
constexpr std::array<float, 9> kCodedRows{0.5, 2, 0, -1, 0, 3, 2, 2, 1};

SmallNet CodedNet() {
  PlanRequest request = RequestOf({3, 3});
  request.inputs["data"].embedded = {{"town", 3, 2}, {"a:b", 4, 1}};
  return {Head("data"), request, MakeCpuDevice(1)};
}

void SetRows(SmallNet& net, std::span<const float> rows) {
  net.net().SetInput(0, rows, std::vector<int32_t>{0, 1, 2});
}

TEST(EmbeddedColumnsTest, EachColumnHasATable) {
  const SmallNet net = CodedNet();
  EXPECT_EQ(net.table()[0].name, "data_embedding_town");
  EXPECT_EQ(net.table()[0].spec.shape, (Shape{3, 2}));
  EXPECT_EQ(net.table()[1].name, "data_embedding_a%3Ab");
  EXPECT_EQ(net.table()[1].spec.shape, (Shape{4, 1}));
}

TEST(EmbeddedColumnsTest, ReadersSeeTheDenseValuesAndThenTheVectors) {
  SmallNet coded = CodedNet();
  SetRows(coded, kCodedRows);
  coded.SetParam(0, {1, 2, 3, 4, 5, 6});
  coded.SetParam(1, {-1, -2, -3, -4});
  SmallNet plain(Head("data"), RequestOf({3, 4}), MakeCpuDevice(1));
  SetRows(plain, std::vector<float>{0.5, 5, 6, -1, -1, 1, 2, -4, 2, 5, 6, -2});
  EXPECT_EQ(coded.Step(), plain.Step());
}

TEST(EmbeddedColumnsTest, GradientsMatchFiniteDifferences) {
  constexpr float kStep = 1e-2F;
  SmallNet net = CodedNet();
  SetRows(net, kCodedRows);
  for (const int param : {0, 1}) {
    net.Step();
    const std::vector<float> gradient =
        net.net().Read(net.plan().gradients.at(param));
    const std::vector<float> values = net.Param(param);
    for (size_t i = 0; i < values.size(); ++i) {
      const auto loss_at = [&](float step) {
        std::vector<float> moved = values;
        moved[i] += step;
        net.SetParam(param, moved);
        return net.Step();
      };
      EXPECT_NEAR(gradient[i], (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep),
                  1e-4);
    }
    net.SetParam(param, values);
  }
}

}  // namespace
}  // namespace singa
