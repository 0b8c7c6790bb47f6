// Everything a device can compute, as plain data.
//
// Values are float32 unless a comment says otherwise. Images are channels
// last: (batch, height, width, channels). Parameters always have the layout
// that checkpoints store. `Operands(f)` calls f(tensor, access) on each
// operand.

#ifndef SINGA_TENSOR_OPERATIONS_H_
#define SINGA_TENSOR_OPERATIONS_H_

#include <cstdint>
#include <variant>

#include "base/random.h"
#include "tensor/activation.h"
#include "tensor/index_operations.h"
#include "tensor/operands.h"
#include "tensor/pointwise_loss.h"
#include "tensor/sequence_operations.h"
#include "tensor/tensor.h"
#include "tensor/update_rule.h"

namespace singa {

// out = epilogue(scale * x), or epilogue(0) without x.
struct Elementwise {
  void Operands(auto&& f) {
    f(x, Access::kReadOrReplace);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  int64_t count = 0;
  Tensor x{}, out{};
  Epilogue epilogue{};
  float scale = 1;
};

// (batch, rows, columns) to (batch, columns, rows).
struct Transpose {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  int64_t batch = 0, rows = 0, columns = 0;
  Tensor x{}, out{};
  Epilogue epilogue{};
};

// Copies `columns` columns between two matrices of `rows` rows; without x,
// writes zeros. The rest of `out` is kept.
struct CopyColumns {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(out, Access::kModify);
  }

  int64_t rows = 0, columns = 0;
  Tensor x{};
  int64_t x_width = 0, x_first = 0;
  Tensor out{};
  int64_t out_width = 0, out_first = 0;
};

// One step of `rule` at the rate StepState::learning_rate * rate_scale.
struct UpdateTarget {
  void Operands(auto&& f) {
    f(weights, Access::kModify);
    f(h, Access::kModify);
    f(v, Access::kModify);
  }

  UpdateRule rule{};
  float rate_scale = 1;
  Tensor weights{}, h{}, v{};
};

struct Update {
  void Operands(auto&& f) {
    f(gradient, Access::kRead);
    target.Operands(f);
  }

  int64_t count = 0;
  Tensor gradient{};
  UpdateTarget target{};
};

// out (rows, columns) = epilogue(x * W + bias). `weights` is W, (depth,
// columns), or with `transposed` its transpose. `bias` is optional.
struct Dense {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(weights, Access::kRead);
    f(bias, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, depth = 0, columns = 0;
  bool transposed = false;
  Tensor x{}, weights{}, bias{}, out{};
  Epilogue epilogue{};
};

// The sum over a batch of outer products, (rows, columns), of a (batch, rows)
// and b (batch, columns): a dense layer's weight gradient. It is either stored
// in `out` or consumed by `target`.
struct DenseWeightGradient {
  void Operands(auto&& f) {
    f(a, Access::kRead);
    f(b, Access::kRead);
    f(out, Access::kWrite);
    target.Operands(f);
  }

  int64_t batch = 0, rows = 0, columns = 0;
  Tensor a{}, b{}, out{};
  UpdateTarget target{};
};

// out (columns) = the sum of the rows of x.
struct SumRows {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, columns = 0;
  Tensor x{}, out{};
};

// A window sliding along one axis. Window j starts at j * stride - pad.
struct WindowAxis {
  [[nodiscard]] constexpr int64_t out() const {
    return (in + 2 * pad - kernel) / stride + 1;
  }

  int64_t in = 1, kernel = 1, stride = 1, pad = 0;
};

struct Windows {
  [[nodiscard]] int64_t in_pixels() const { return y.in * x.in; }
  [[nodiscard]] int64_t out_pixels() const { return y.out() * x.out(); }
  [[nodiscard]] int64_t area() const { return y.kernel * x.kernel; }

  int64_t batch = 0, channels = 0;
  WindowAxis y{}, x{};
};

// Cross-correlation with `weights` (filters, channels, kernel y, kernel x).
// `bias` is optional. `fast` allows an algorithm such as Winograd's, whose
// rounding error follows the largest values nearby rather than each result.
struct Convolution {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(weights, Access::kRead);
    f(bias, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  Windows windows{};
  int64_t filters = 0;
  Tensor x{}, weights{}, bias{}, out{};
  Epilogue epilogue{};
  bool fast = false;
};

// `out` is the gradient of x. It and `bias_gradient` are optional.
struct ConvolutionGradient {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(weights, Access::kRead);
    f(dy, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
    f(weights_gradient, Access::kWrite);
    f(bias_gradient, Access::kWrite);
  }

  Windows windows{};
  int64_t filters = 0;
  Tensor x{}, weights{}, dy{}, out{}, weights_gradient{}, bias_gradient{};
  Epilogue epilogue{};
  bool fast = false;
};

enum class PoolKind {
  kMax,           // The first maximum in row-major order; a NaN wins.
  kAverage,       // Divides by the window's area.
  kAverageInside  // Divides by the cells that are not padding.
};

// Every window holds a cell that is not padding. `argmax` (int32, shaped like
// `out`, optional) receives the pixel, y * width + x, of each maximum.
struct Pool {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
    f(argmax, Access::kWrite);
  }

  Windows windows{};
  PoolKind kind = PoolKind::kMax;
  Tensor x{}, out{}, argmax{};
  Epilogue epilogue{};
};

struct PoolGradient {
  void Operands(auto&& f) {
    f(dy, Access::kRead);
    f(argmax, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  Windows windows{};
  PoolKind kind = PoolKind::kMax;
  Tensor dy{}, argmax{}, out{};
  Epilogue epilogue{};
};

// y = x * (k + alpha / size * sum of x^2 over `size` channels)^-beta.
struct LrnWindow {
  int64_t pixels = 0, channels = 0, size = 1;
  float alpha = 1, beta = 1, k = 1;
};

struct Lrn {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  LrnWindow window{};
  Tensor x{}, out{};
  Epilogue epilogue{};
};

struct LrnGradient {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(dy, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  LrnWindow window{};
  Tensor x{}, dy{}, out{};
  Epilogue epilogue{};
};

inline constexpr double kBatchNormEpsilon = 1e-5;
inline constexpr double kBatchNormMomentum = 0.1;

// This worker's part of batch norm's sums, `sums` (2, channels) in float64.
// Forward, without dy: of x and of x^2. Backward: of dy and of dy * x', where
// x' = (x - mean) / std comes from `moments`; the gradients receive the same.
struct BatchNormSums {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(dy, Access::kRead);
    f(moments, Access::kRead);
    f(sums, Access::kWrite);
    f(shift_gradient, Access::kWrite);
    f(scale_gradient, Access::kWrite);
  }

  int64_t rows = 0, channels = 0;
  Tensor x{}, dy{}, moments{}, sums{}, shift_gradient{}, scale_gradient{};
};

// out = epilogue(scale * (x - mean) / std + shift), and `moments` (2,
// channels) = mean, 1 / std. With `sums`, taken over `total_rows` rows, those
// are the batch's and the running statistics move; without, they are the
// running ones.
struct BatchNorm {
  void Operands(auto&& f) {
    f(x, Access::kReadOrReplace);
    f(sums, Access::kRead);
    f(scale, Access::kRead);
    f(shift, Access::kRead);
    f(running_mean, sums ? Access::kModify : Access::kRead);
    f(running_variance, sums ? Access::kModify : Access::kRead);
    epilogue.Operands(f);
    f(moments, Access::kWrite);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, channels = 0, total_rows = 0;
  Tensor x{}, sums{}, scale{}, shift{}, running_mean{}, running_variance{},
      moments{}, out{};
  Epilogue epilogue{};
};

// `sums` are BatchNormSums' backward sums, over `total_rows` rows.
struct BatchNormGradient {
  void Operands(auto&& f) {
    f(dy, Access::kReadOrReplace);
    f(x, Access::kReadOrReplace);
    f(moments, Access::kRead);
    f(sums, Access::kRead);
    f(scale, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, channels = 0, total_rows = 0;
  Tensor x{}, dy{}, moments{}, sums{}, scale{}, out{};
  Epilogue epilogue{};
};

// The keys of one layer's random numbers. See tensor/random_values.h.
struct SampleKeys {
  [[nodiscard]] constexpr RandomKey ForSample(int64_t step, int64_t row) const {
    return layer.With(step).With(first_sample + row);
  }

  RandomKey layer{0};
  int64_t first_sample = 0;  // The place of row 0 in the group's whole batch.
};

// Zeroes a fraction `ratio` of x (batch, pixels, channels) and scales the rest.
// The same key and step give the same mask, so it is its own gradient.
struct Dropout {
  void Operands(auto&& f) {
    f(x, Access::kReadOrReplace);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  int64_t batch = 0, pixels = 0, channels = 0;
  float ratio = 0;
  SampleKeys key{};
  Tensor x{}, out{};
  Epilogue epilogue{};
  int64_t first_value = 0;  // The place of x's channel 0 in a whole sample.
};

// Cuts `scale` times a window from each plane of x (batch, channels, height,
// width), padded with zeros: at a random place if `random`, else the centre.
// With `gradient`, x is the window's gradient and `out` the image's.
struct Crop {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(out, Access::kWrite);
  }

  Windows windows{};  // Strides are 1.
  bool random = false, mirror = false, gradient = false;
  float scale = 1;
  SampleKeys key{};
  Tensor x{}, out{};
};

// Random values (rows, columns). tensor/random_values.h has the formulas.
struct RandomValues {
  enum class Kind {
    kBernoulli,  // 1 with probability x, else 0.
    kNormal,     // x plus a standard normal value.
    kUniform     // In [low, high), rounded down if `floored`. It has no x.
  };

  void Operands(auto&& f) {
    f(x, Access::kReadOrReplace);
    f(out, Access::kWrite);
  }

  Kind kind = Kind::kUniform;
  int64_t rows = 0, columns = 0;
  SampleKeys key{};
  int64_t round = 0;  // Tells apart the draws that share a key and a step.
  Tensor x{}, out{};
  float low = 0, high = 1;
  bool floored = false;
  int64_t first_column = 0;  // The place of column 0 in a whole sample.
};

// The softmax of each row.
struct Softmax {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, columns = 0;
  Tensor x{}, out{};
};

struct SoftmaxGradient {
  void Operands(auto&& f) {
    f(y, Access::kRead);
    f(dy, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, columns = 0;
  Tensor y{}, dy{}, out{};
};

// The three metrics below add one term per real row (StepState::samples) to
// `total`, a float64. Labels are int32 and in range.

// The cross-entropy metric. A row's term is
//   -scale * sum of target * ln(max(p, FLT_MIN)),
// where target = (1 - smoothing) * onehot(label) + smoothing / classes,
// times the class's entry in `weights` if there are any.
struct CrossEntropy {
  void Operands(auto&& f) {
    f(probabilities, Access::kRead);
    f(labels, Access::kRead);
    f(weights, Access::kRead);
    f(total, Access::kModify);
  }

  int64_t rows = 0, classes = 0;
  float scale = 1, smoothing = 0;
  Tensor probabilities{}, labels{}, total{}, weights{};
};

// The accuracy metric. A row's term is 1 if the label is among the `top` best
// scores. A tie goes to the larger index.
struct CountCorrect {
  void Operands(auto&& f) {
    f(scores, Access::kRead);
    f(labels, Access::kRead);
    f(total, Access::kModify);
  }

  int64_t rows = 0, classes = 0, top = 1;
  Tensor scores{}, labels{}, total{};
};

// The squared-error metric. A row's term is its squared length.
struct SumSquares {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(total, Access::kModify);
  }

  int64_t rows = 0, columns = 0;
  Tensor x{}, total{};
};

// out = scale * (probabilities * sum of target - target), with CrossEntropy's
// target. `mean_weight` is the mean of any `weights`.
struct CrossEntropyGradient {
  void Operands(auto&& f) {
    f(probabilities, Access::kReadOrReplace);
    f(labels, Access::kRead);
    f(weights, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, classes = 0;
  float scale = 1, smoothing = 0;
  Tensor probabilities{}, labels{}, out{}, weights{};
  float mean_weight = 1;
};

// A struct, not an alias, so that other headers can declare it.
struct Operation
    : std::variant<Elementwise, Transpose, CopyColumns, Update, Dense,
                   DenseWeightGradient, SumRows, Convolution,
                   ConvolutionGradient, Pool, PoolGradient, Lrn, LrnGradient,
                   BatchNormSums, BatchNorm, BatchNormGradient, Dropout, Crop,
                   Softmax, SoftmaxGradient, CrossEntropy, CountCorrect,
                   SumSquares, CrossEntropyGradient, PointwiseLoss,
                   PointwiseLossGradient, RandomValues, OneHot, Lookup,
                   LookupGradient, ArgSort, Recurrence, RecurrenceGradient> {
  using variant::variant;
};

}  // namespace singa

#endif  // SINGA_TENSOR_OPERATIONS_H_
