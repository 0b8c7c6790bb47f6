// Holds the reference recurrence's gradient to differences of its outputs.

#include <gtest/gtest.h>

#include <numeric>

#include "device/operation_case.h"
#include "device/reference/reference_device.h"

namespace singa {
namespace {

using Contents = OperationCase::Contents;

class RecurrenceTest : public testing::TestWithParam<Cell> {
 protected:
  RecurrenceTest() {
    OperationCase c(1);
    const int64_t count = s_.rows() * s_.units;
    for (int gate = 0; gate < s_.gates(); ++gate) {
      forward_.trace.gates[gate] = c.Floats(count);
      forward_.weights[gate] = c.Floats(s_.units * s_.units);
    }
    forward_.trace.previous = c.Result(count);
    forward_.trace.inner = c.Result(count);
    forward_.first.output = c.Floats(s_.samples * s_.units);
    if (s_.cell == Cell::kLstm)
      forward_.first.memory = c.Floats(s_.samples * s_.units);
    // The gradient must not need the first state, which this overwrites.
    forward_.last = forward_.first;
    forward_.out = c.Result(count);
    backward_ = {s_, forward_.weights, forward_.trace, c.Floats(count),
                 c.Result(s_.samples * s_.units)};
    start_ = c.contents();
  }

  [[nodiscard]] Contents After(const Operation& operation,
                               const Contents& before) const {
    OperationCase c(0);
    for (const std::vector<double>& values : before) c.Floats(values);
    return c.Run(operation, *device_);
  }

  // The loss is the sum of out * dy.
  void ExpectGradient(Tensor tensor,
                      const std::vector<double>& gradient) const {
    constexpr double kStep = 1e-2;
    ASSERT_EQ(gradient.size(), start_[tensor.id].size());
    for (size_t i = 0; i < gradient.size(); ++i) {
      const auto loss_at = [&](double step) {
        Contents moved = start_;
        moved[tensor.id][i] += step;
        const std::vector<double> out = After(forward_, moved)[forward_.out.id];
        return std::inner_product(out.begin(), out.end(),
                                  start_[backward_.dy.id].begin(), 0.0);
      };
      EXPECT_NEAR(gradient[i], (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep),
                  3e-4)
          << "tensor " << tensor.id << "[" << i << "]";
    }
  }

  const std::unique_ptr<Device> device_ = MakeReferenceDevice();
  const Sequences s_{GetParam(), 2, 4, 3};
  Recurrence forward_{s_};
  RecurrenceGradient backward_;
  Contents start_;
};

TEST_P(RecurrenceTest, GradientsEqualDifferences) {
  Contents found = After(backward_, After(forward_, start_));
  ExpectGradient(forward_.first.output, found[backward_.out.id]);
  const Tensor of_weights{static_cast<int>(found.size())};
  found.emplace_back(s_.units * s_.units);
  for (int gate = 0; gate < s_.gates(); ++gate) {
    const Tensor input = forward_.trace.gates[gate];
    ExpectGradient(input, found[input.id]);
    const DenseWeightGradient matmul{s_.rows(),
                                     s_.units,
                                     s_.units,
                                     backward_.MatmulGradient(gate),
                                     forward_.trace.previous,
                                     of_weights};
    ExpectGradient(forward_.weights[gate], After(matmul, found).back());
  }
}

TEST_P(RecurrenceTest, CarriedStateContinuesTheSequence) {
  const std::vector<double> whole = After(forward_, start_)[forward_.out.id];
  Recurrence one_step = forward_;
  one_step.sequences.steps = 1;
  Contents now = start_;
  for (int64_t t = 0; t < s_.steps; ++t) {
    const auto place = [&](int64_t i) {
      return s_.Place(i / s_.units, t) + i % s_.units;
    };
    for (int gate = 0; gate < s_.gates(); ++gate) {
      const int input = forward_.trace.gates[gate].id;
      for (int64_t i = 0; i < s_.samples * s_.units; ++i)
        now[input][i] = start_[input][place(i)];
    }
    now = After(one_step, now);
    for (int64_t i = 0; i < s_.samples * s_.units; ++i)
      EXPECT_NEAR(now[forward_.out.id][i], whole[place(i)], 1e-6);
  }
}

INSTANTIATE_TEST_SUITE_P(Cells, RecurrenceTest,
                         testing::Values(Cell::kGru, Cell::kLstm),
                         [](const auto& test) {
                           return test.param == Cell::kGru ? "Gru" : "Lstm";
                         });

}  // namespace
}  // namespace singa
