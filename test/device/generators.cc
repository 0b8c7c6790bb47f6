#include "device/generators.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "device/reference/reference_device.h"

namespace singa {
namespace {

using Case = OperationCase;

// A size that is mostly small and ragged, often whole vectors, sometimes up to
// `large`.
int64_t Size(Case& c, int64_t small, int64_t large) {
  if (c.Chance(0.2)) return c.Int(small, large);
  return c.Chance(0.3) ? 8 * c.Int(1, std::max<int64_t>(small / 8, 1))
                       : c.Int(1, small);
}

Tensor Optional(Case& c, int64_t count) {
  return c.Chance() ? c.Floats(count) : Tensor{};
}

// Values from a small set, so that ties are common.
Tensor Coarse(Case& c, int64_t count) {
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<double>(c.Int(-4, 4));
  return c.Floats(values);
}

// If `masked`, some are negative.
Tensor Labels(Case& c, int64_t rows, int64_t classes, bool masked) {
  std::vector<double> labels(rows);
  for (double& label : labels)
    label = masked && c.Chance(0.3)
                ? -1
                : static_cast<double>(c.Int(0, classes - 1));
  return c.Ints(labels);
}

// For each row a second label and its share, or nothing.
Tensor Mixes(Case& c, int64_t rows, int64_t classes) {
  if (c.Chance()) return {};
  std::vector<double> mixes(2 * rows);
  for (int64_t i = 0; i < 2 * rows; ++i)
    mixes[i] =
        static_cast<double>(c.Int(0, i % 2 == 0 ? classes - 1 : 1 << 24));
  return c.Ints(mixes);
}

// A metric's running total. Also makes the batch short now and then.
Tensor Total(Case& c, int64_t rows) {
  if (c.Chance()) c.state.samples = c.Int(1, rows);
  return c.Doubles({0.5, 3});
}

// Weights that keep a sum of `terms` products near 1.
Tensor Weights(Case& c, int64_t count, int64_t terms) {
  const float bound = 2 / std::sqrt(static_cast<float>(terms));
  return c.Floats(count, -bound, bound);
}

WeightFormat AnyPanels(Case& c) {
  return c.Chance() ? WeightFormat::kPanels : WeightFormat::kBFloat16Panels;
}

// Weights in the format of `matrix`. Two bfloat16 values make one integer.
Tensor Weights(Case& c, const WeightMatrix& matrix, int64_t terms) {
  const float bound = 2 / std::sqrt(static_cast<float>(terms));
  std::vector<double> values(matrix.bytes() / matrix.value_bytes());
  for (int64_t i = 0; i < matrix.rows * matrix.columns; ++i)
    values[matrix.Place(i / matrix.columns, i % matrix.columns)] =
        c.Real(-bound, bound);
  if (matrix.value_bytes() == 4) return c.Floats(std::move(values));
  const auto upper_half = [&](size_t i) {
    return std::bit_cast<uint32_t>(static_cast<float>(values[i])) >> 16;
  };
  std::vector<double> pairs;
  for (size_t i = 0; i < values.size(); i += 2)
    pairs.push_back(
        std::bit_cast<int32_t>(upper_half(i) | upper_half(i + 1) << 16));
  return c.Ints(std::move(pairs));
}

WindowAxis AnyAxis(Case& c, bool pad_below_kernel) {
  const int64_t kernel = c.Int(1, 5);
  const int64_t pad =
      c.Chance(0.4) ? 0 : c.Int(0, pad_below_kernel ? kernel - 1 : kernel + 1);
  return {std::max(c.Int(1, c.Chance(0.2) ? 30 : 10), kernel - 2 * pad), kernel,
          c.Chance() ? 1 : c.Int(2, 4), pad};
}

struct ConvolutionShape {
  Windows windows;
  int64_t filters;
  bool fast;
  int64_t groups = 1;
};

ConvolutionShape AnyConvolution(Case& c) {
  return {{c.Int(1, 6), Size(c, 9, 40), AnyAxis(c, false), AnyAxis(c, false)},
          Size(c, 34, 90),
          c.Chance()};
}

// A shape wide enough, and with enough tiles, that Winograd's algorithm is
// chosen.
ConvolutionShape FastConvolution(Case& c) {
  const int64_t kernel = c.Chance() ? 3 : 5;
  const bool tiny = c.Chance(0.25);  // Small tiles win on images this small.
  const auto axis = [&] {
    const int64_t pad = tiny ? kernel / 2 : c.Int(0, kernel);
    return WindowAxis{tiny ? 2 : c.Int(kernel + 1, 14), kernel, 1, pad};
  };
  return {{tiny ? c.Int(20, 70) : c.Int(2, 7), 10 + Size(c, 22, 54), axis(),
           axis()},
          c.Chance(0.2) ? 64 : c.Int(5, 40),
          true};
}

// A shape with weights large enough that threads share them by Winograd's
// points.
ConvolutionShape WideConvolution(Case& c) {
  const int64_t kernel = c.Chance() ? 3 : 5;
  const auto axis = [&] {
    return WindowAxis{c.Int(7, 17), kernel, 1, c.Int(1, kernel / 2 + 1)};
  };
  const int64_t least = kernel == 3 ? 95 : 71;
  return {{c.Int(2, 4), c.Int(least, least + 20), axis(), axis()},
          c.Int(least, least + 20),
          true};
}

// Like WideConvolution, with tiles for two rounds, of which the second is
// short.
ConvolutionShape WideConvolutionInRounds(Case& c) {
  return {{3, 16, {c.Int(45, 48), 3, 1, 1}, {c.Int(45, 48), 3, 1, 1}},
          c.Int(560, 570),
          true};
}

// Images of which a round of Winograd's algorithm takes only some strips.
ConvolutionShape LargeImageConvolution(Case& c) {
  const int64_t kernel = c.Chance() ? 3 : 5;
  return {{c.Int(1, 2),
           16,
           {c.Int(150, 190), kernel, 1, 1},
           {c.Int(60, 70), kernel, 1, 1}},
          16,
          true};
}

// Few, small images, whose channels the threads share in slices.
ConvolutionShape SlicedConvolution(Case& c) {
  const int64_t kernel = c.Chance(0.7) ? 3 : 5;
  const auto axis = [&] {
    return WindowAxis{c.Int(10, 14), kernel, 1, c.Int(1, kernel / 2 + 1)};
  };
  return {{c.Int(1, 2), 128, axis(), axis()}, c.Chance() ? 128 : 256, true};
}

ConvolutionShape PointwiseConvolution(Case& c) {
  const auto channels = [&] {
    return c.Chance() ? 16 * c.Int(1, 9) : Size(c, 70, 600);
  };
  const auto axis = [&] {
    return WindowAxis{c.Int(1, 16), 1, c.Chance(0.8) ? 1 : 2};
  };
  return {{c.Int(1, 6), channels(), axis(), axis()}, channels(), c.Chance()};
}

// A shape whose windows do not overlap, and may leave a margin.
ConvolutionShape PatchConvolution(Case& c) {
  const bool large = c.Chance(0.25);  // Threads share an image in bands.
  const auto axis = [&] {
    const int64_t kernel = c.Int(1, large ? 2 : 4);
    return WindowAxis{kernel * (large ? c.Int(17, 21) : c.Int(1, 8)) +
                          (c.Chance(0.8) ? 0 : 1),
                      kernel, kernel};
  };
  return {{c.Int(1, 5), Size(c, 9, 70), axis(), axis()},
          Size(c, 34, 200),
          c.Chance()};
}

WindowAxis DilatedAxis(Case& c) {
  WindowAxis axis = AnyAxis(c, false);
  axis.dilation = c.Int(1, 3);
  axis.in = std::max(axis.in, axis.span() - 2 * axis.pad);
  return axis;
}

ConvolutionShape DilatedConvolution(Case& c) {
  return {{c.Int(1, 4), Size(c, 9, 40), DilatedAxis(c), DilatedAxis(c)},
          Size(c, 34, 90),
          c.Chance()};
}

// A shape in groups, each of which has a shape of one of the kinds above.
ConvolutionShape GroupedConvolution(Case& c) {
  ConvolutionShape shape = c.Chance(0.15) ? FastConvolution(c)
                           : c.Chance()   ? AnyConvolution(c)
                                          : DilatedConvolution(c);
  shape.groups = c.Int(2, 4);
  shape.windows.channels *= shape.groups;
  shape.filters *= shape.groups;
  return shape;
}

ConvolutionShape DepthwiseConvolution(Case& c) {
  const int64_t channels = 1 + Size(c, 40, 100);
  const auto axis = [&] {
    if (c.Chance(0.3)) return DilatedAxis(c);
    const int64_t kernel = c.Chance(0.8) ? 2 * c.Int(1, 3) + 1 : c.Int(1, 9);
    const int64_t pad = c.Chance(0.8) ? kernel / 2 : c.Int(0, kernel);
    return WindowAxis{std::max(c.Int(1, 24), kernel - 2 * pad), kernel,
                      c.Int(1, 2), pad};
  };
  return {{c.Int(1, 4), channels, axis(), axis()},
          channels * (c.Chance(0.9) ? 1 : 2),
          c.Chance(),
          channels};
}

template <ConvolutionShape (*kShape)(Case&)>
Operation ConvolutionCase(Case& c) {
  const auto [w, filters, fast, groups] = kShape(c);
  const int64_t out = w.batch * w.out_pixels() * filters;
  const int64_t taps = w.channels / groups * w.area();
  return Convolution{w,
                     filters,
                     c.Floats(w.batch * w.in_pixels() * w.channels),
                     Weights(c, filters * taps, taps),
                     Optional(c, filters),
                     c.Result(out),
                     c.AnyEpilogue(out),
                     fast,
                     groups};
}

template <ConvolutionShape (*kShape)(Case&)>
Operation ConvolutionGradientCase(Case& c) {
  const auto [w, filters, fast, groups] = kShape(c);
  const int64_t in = w.batch * w.in_pixels() * w.channels;
  const int64_t weights = filters * w.channels / groups * w.area();
  ConvolutionGradient op{
      .windows = w, .filters = filters, .fast = fast, .groups = groups};
  if (c.Chance(0.8)) {
    op.x = c.Floats(in);
    op.weights_gradient = c.Result(weights);
    if (c.Chance()) op.bias_gradient = c.Result(filters);
  }
  op.dy = c.Floats(w.batch * w.out_pixels() * filters);
  if (!op.x || c.Chance(0.8)) {
    op.weights = Weights(c, weights, filters / groups * w.area());
    op.out = c.Result(in);
    op.epilogue = c.AnyEpilogue(in);
  }
  return op;
}

Operation ElementwiseCase(Case& c) {
  const int64_t count = Size(c, 70, 40000);
  return Elementwise{count, c.Chance(0.9) ? c.Floats(count, -6, 6) : Tensor{},
                     c.Result(count), c.AnyEpilogue(count),
                     c.Chance() ? 1 : c.Real(-30, 30)};
}

// Any function or its derivative, on values where that is finite.
Operation FunctionCase(Case& c) {
  using Kind = Activation::Kind;
  const auto kind = static_cast<Kind>(c.Int(1, static_cast<int>(Kind::kCos)));
  Activation function = Activation::Of(kind, c.Real(0.1F, 1), c.Real(0, 3));
  if (kind == Kind::kClip) function.alpha -= 2;
  if (kind == Kind::kPower)
    function.alpha = static_cast<float>(c.Int(-1, 6)) / 2;
  const bool positive =
      kind == Kind::kLog || kind == Kind::kSqrt || kind == Kind::kPower;
  const float spread = kind == Kind::kExp || c.Chance(0.8) ? 5 : 40;
  std::vector<double> x(Size(c, 200, 3000));
  for (double& value : x) value = c.Real(positive ? 0.1F : -spread, spread);
  const int64_t count = std::ssize(x);
  if (c.Chance()) {
    return Elementwise{count,
                       c.Floats(x),
                       c.Result(count),
                       {.activation = function,
                        .before = c.Chance() ? c.Result(count) : Tensor{}}};
  }
  if (!function.derives_from_input()) {
    for (double& value : x) value = function.Apply(static_cast<float>(value));
  }
  return Elementwise{count,
                     c.Floats(count),
                     c.Result(count),
                     {.derivative_at = c.Floats(x), .derivative_of = function}};
}

Operation ClipByNormCase(Case& c) {
  const int64_t count = Size(c, 70, 40000);
  return ClipByNorm{count, c.Real(0.5F, 2), c.Floats(count),
                    c.Doubles({c.Real(0, 4)}), c.Result(count)};
}

// Short axes, and at any place a longer one.
Shape AnyShape(Case& c, int64_t rank) {
  Shape shape(rank);
  for (int64_t& size : shape) size = c.Int(1, 5);
  shape[c.Chance() ? rank - 1 : c.Int(0, rank - 1)] =
      Size(c, 90, rank > 3 ? 200 : 5000);
  return shape;
}

Operation BinaryCase(Case& c) {
  using Kind = Binary::Kind;
  Binary op{static_cast<Kind>(c.Int(0, static_cast<int>(Kind::kCopy))),
            AnyShape(c, c.Int(1, 5))};
  op.b_shape = op.a_shape;
  for (size_t axis = 0; axis < op.a_shape.size(); ++axis) {
    if (c.Chance()) (c.Chance() ? op.a_shape : op.b_shape)[axis] = 1;
  }
  op.a = Coarse(c, CountValues(op.a_shape));
  if (op.kind == Kind::kDivide) {
    op.b = c.Floats(CountValues(op.b_shape), 0.5F, 2);
  } else if (op.kind != Kind::kCopy) {
    op.b = Coarse(c, CountValues(op.b_shape));
  }
  op.out = c.Result(CountValues(op.OutShape()));
  op.epilogue = c.AnyEpilogue(CountValues(op.OutShape()));
  return op;
}

Operation PermuteCase(Case& c) {
  Permute op{AnyShape(c, c.Int(2, 5))};
  if (CountValues(op.shape) < 1000) op.shape[c.Int(0, 1)] *= c.Int(1, 40);
  op.order = PlainLayout(op.shape.size());
  for (int64_t i = std::ssize(op.order) - (c.Chance() ? 1 : 2); i > 0; --i)
    std::swap(op.order[i], op.order[c.Int(0, i)]);
  const int64_t count = CountValues(op.shape);
  op.x = c.Floats(count);
  op.out = c.Result(count);
  op.epilogue = c.AnyEpilogue(count);
  return op;
}

// Now and then with a long middle axis, or a long inner one.
AxisView AnyView(Case& c) {
  if (c.Chance(0.2))
    return {c.Int(1, 2), c.Int(3000, 9000), c.Chance() ? 1 : c.Int(2, 24)};
  if (c.Chance(0.15)) return {c.Int(1, 2), c.Int(1, 40), c.Int(1000, 2500)};
  return {Size(c, 3, 20), Size(c, 40, 400),
          c.Chance(0.3) ? 1 : Size(c, 40, 100)};
}

Operation ReduceCase(Case& c) {
  Reduce op{c.Chance(0.7) ? Reduce::Kind::kSum : Reduce::Kind::kMaximum,
            AnyView(c)};
  op.x = c.Floats(op.view.count());
  if (op.kind == Reduce::Kind::kSum) {
    op.scale = c.Chance() ? 1 : c.Real(-1, 1);
    op.times = Optional(c, op.view.count());
  }
  op.out = c.Result(op.view.outer * op.view.inner);
  return op;
}

Operation ResampleCase(Case& c) {
  Resample op{AnyView(c)};
  op.results = c.Int(1, 2 * op.view.size);
  SparseMatrix matrix{op.view.size};
  for (int64_t row = 0; row < op.results; ++row) {
    for (int64_t terms = c.Int(row == 0 ? 1 : 0, 4); terms > 0; --terms) {
      const int64_t column = c.Int(0, op.view.size - 1);
      matrix.Add(column, c.Real(-1, 1));
    }
    matrix.EndRow();
  }
  const int64_t count = op.view.outer * op.results * op.view.inner;
  op.x = c.Floats(op.view.count());
  op.starts = c.Ints({matrix.starts.begin(), matrix.starts.end()});
  op.indices = c.Ints({matrix.indices.begin(), matrix.indices.end()});
  op.weights = c.Floats(
      std::vector<double>(matrix.weights.begin(), matrix.weights.end()));
  op.out = c.Result(count);
  op.epilogue = c.AnyEpilogue(count);
  op.matrix = std::make_shared<SparseMatrix>(std::move(matrix));
  return op;
}

Operation MatmulCase(Case& c) {
  Matmul op{c.Int(1, 5),
            Size(c, 30, 320),
            Size(c, 40, 320),
            Size(c, 40, 320),
            c.Chance(),
            c.Chance(),
            c.Chance() ? 1 : c.Real(-2, 2)};
  op.a = c.Floats(op.batch * op.rows * op.depth);
  op.b = Weights(c, op.batch * op.depth * op.columns, op.depth);
  op.out = c.Result(op.batch * op.rows * op.columns);
  op.epilogue = c.AnyEpilogue(op.batch * op.rows * op.columns);
  return op;
}

Operation LayerNormCase(Case& c) {
  const int64_t rows = Size(c, 20, 200);
  const int64_t columns = Size(c, 70, 900);
  return LayerNorm{rows,
                   columns,
                   c.Chance(),
                   c.Real(0.01F, 0.1F),
                   c.Floats(rows * columns, -1, 3),
                   Optional(c, columns),
                   Optional(c, columns),
                   c.Result(2 * rows),
                   c.Result(rows * columns)};
}

Operation LayerNormGradientCase(Case& c) {
  LayerNormGradient op{Size(c, 40, 400), Size(c, 70, 900), c.Chance()};
  const int64_t count = op.rows * op.columns;
  op.x = c.Floats(count);
  op.dy = c.Floats(count);
  op.scale = Optional(c, op.columns);
  op.moments = c.Floats(2 * op.rows, 0.5F, 1.5F);
  if (c.Chance()) op.scale_gradient = c.Result(op.columns);
  if (c.Chance()) op.shift_gradient = c.Result(op.columns);
  if (c.Chance(0.8) || !op.scale_gradient) {
    op.out = c.Result(count);
    op.epilogue = c.AnyEpilogue(count);
  }
  return op;
}

Operation TransposeCase(Case& c) {
  Transpose op{c.Int(1, 9), Size(c, 20, 70), Size(c, 20, 70)};
  const int64_t count = op.batch * op.rows * op.columns;
  return Transpose{op.batch,        op.rows,         op.columns,
                   c.Floats(count), c.Result(count), c.AnyEpilogue(count)};
}

Operation CopyColumnsCase(Case& c) {
  const int64_t rows = Size(c, 20, 600);
  const int64_t columns = Size(c, 20, 70);
  return CopyColumns{
      rows,        columns,     Optional(c, rows * (columns + 3)),
      columns + 3, c.Int(0, 3), c.Floats(rows * (columns + 5)),
      columns + 5, c.Int(0, 5)};
}

Operation UpdateCase(Case& c) {
  const int64_t count = Size(c, 70, 20000);
  return Update{count, c.Floats(count), c.AnyTarget(count),
                c.Chance() ? c.Doubles({c.Real(0, 4)}) : Tensor{},
                c.Real(0.5F, 2)};
}

// A matrix that now and then has runs of zero rows, like padded texts, or is
// zero but for a few rows.
Tensor SparseRows(Case& c, int64_t rows, int64_t columns, float bound) {
  const double share = c.Chance() ? 1 : c.Chance() ? 0.5 : 0.01;
  std::vector<double> values(rows * columns);
  bool is_zero = false;
  for (int64_t row = 0; row < rows; ++row) {
    if (share < 0.5 || c.Chance(0.1)) is_zero = !c.Chance(share);
    if (is_zero) continue;
    for (int64_t j = share < 1 ? c.Int(0, columns - 1) : 0; j < columns; ++j)
      values[row * columns + j] = c.Real(-bound, bound);
  }
  return c.Floats(std::move(values));
}

// A small result of a very long sum, like the gradient under a large
// vocabulary.
Operation DeepDenseCase(Case& c) {
  Dense op{c.Int(128, 140), c.Int(8200, 13000), c.Int(9, 40), c.Chance()};
  op.x = SparseRows(c, op.rows, op.depth, 1);
  op.weights = Weights(c, op.depth * op.columns, op.depth);
  op.bias = Optional(c, op.columns);
  op.out = c.Result(op.rows * op.columns);
  op.epilogue = c.AnyEpilogue(op.rows * op.columns);
  return op;
}

// With `kTall`, there are as many rows as a batch has tokens or pixels.
template <bool kTall>
Operation DenseCase(Case& c) {
  const int64_t rows = kTall ? c.Int(500, 900) : Size(c, 40, 300);
  const int64_t depth = Size(c, 70, kTall ? 700 : 1200);
  const int64_t columns = Size(c, 70, 250);
  return Dense{rows,
               depth,
               columns,
               c.Chance(),
               kTall ? SparseRows(c, rows, depth, 1) : c.Floats(rows * depth),
               Weights(c, depth * columns, depth),
               Optional(c, columns),
               c.Result(rows * columns),
               c.AnyEpilogue(rows * columns)};
}

Operation DenseOfShape(Case& c, Dense op) {
  op.x = SparseRows(c, op.rows, op.depth, 1);
  op.weights = Weights(c, op.matrix(), op.depth);
  op.bias = Optional(c, op.columns);
  op.out = c.Result(op.rows * op.columns);
  op.epilogue = c.AnyEpilogue(op.rows * op.columns);
  return op;
}

Operation PackedDenseCase(Case& c) {
  return DenseOfShape(c,
                      {.rows = c.Chance(0.3) ? c.Int(1, 4) : Size(c, 40, 600),
                       .depth = Size(c, 70, 1000),
                       .columns = Size(c, 70, 300),
                       .transposed = c.Chance(),
                       .format = AnyPanels(c)});
}

// The sides of a matrix that is larger than a cache.
std::array<int64_t, 2> LargeSides(Case& c) {
  const int64_t side = c.Chance() ? 16 * c.Int(9, 60) : c.Int(140, 1000);
  return {side, 140000 / side + c.Int(0, 40)};
}

Operation LargeDenseCase(Case& c) {
  const auto [columns, depth] = LargeSides(c);
  return DenseOfShape(c, {c.Int(130, 600), depth, columns, c.Chance()});
}

// With so few rows that reading the weights takes all the time.
Operation FewRowsDenseCase(Case& c) {
  Dense op{c.Int(1, 6), c.Int(1, 90), c.Int(1, 2500), c.Chance()};
  if (c.Chance()) std::swap(op.depth, op.columns);
  return DenseOfShape(c, op);
}

// With a side as narrow as LoRA's.
Operation NarrowDenseCase(Case& c) {
  Dense op{c.Int(100, 700), c.Int(1, 16), c.Int(100, 600), c.Chance()};
  if (c.Chance()) std::swap(op.depth, op.columns);
  return DenseOfShape(c, op);
}

Operation WithResultOrTarget(Case& c, DenseWeightGradient op) {
  if (c.Chance()) {
    op.out = c.Result(op.rows * op.columns);
  } else {
    op.target = c.AnyTarget(op.rows * op.columns);
  }
  return op;
}

template <bool kNarrow>
Operation TokensWeightGradientCase(Case& c) {
  auto [rows, columns] =
      kNarrow ? std::array{c.Int(1, 16), c.Int(100, 600)} : LargeSides(c);
  if (c.Chance()) std::swap(rows, columns);
  const int64_t batch = c.Int(130, 800);
  return WithResultOrTarget(
      c, {batch, rows, columns, SparseRows(c, batch, rows, 0.1F),
          SparseRows(c, batch, columns, 1)});
}

template <bool kTall>
Operation DenseWeightGradientCase(Case& c) {
  DenseWeightGradient op{kTall ? c.Int(500, 1500) : Size(c, 40, 700),
                         Size(c, 40, 150), Size(c, 70, 700)};
  op.a = kTall ? SparseRows(c, op.batch, op.rows, 0.1F)
               : Weights(c, op.batch * op.rows, op.batch);
  op.b = kTall ? SparseRows(c, op.batch, op.columns, 1)
               : c.Floats(op.batch * op.columns);
  return WithResultOrTarget(c, op);
}

Windows AnyPoolWindows(Case& c) {
  return {c.Int(1, 5), Size(c, 40, 100), AnyAxis(c, true), AnyAxis(c, true)};
}

Operation PoolCase(Case& c) {
  const Windows w = AnyPoolWindows(c);
  const auto kind = static_cast<PoolKind>(c.Int(0, 2));
  const int64_t out = w.batch * w.out_pixels() * w.channels;
  return Pool{w,
              kind,
              Coarse(c, w.batch * w.in_pixels() * w.channels),
              c.Result(out),
              kind == PoolKind::kMax && c.Chance(0.8)
                  ? c.Ints(std::vector<double>(out, -1))
                  : Tensor{},
              c.AnyEpilogue(out)};
}

Operation PoolGradientCase(Case& c) {
  const Windows w = AnyPoolWindows(c);
  const auto kind = static_cast<PoolKind>(c.Int(0, 2));
  const auto cell = [&](const WindowAxis& axis, int64_t j) {
    return std::clamp<int64_t>(
        j * axis.stride - axis.pad + c.Int(0, axis.kernel - 1), 0, axis.in - 1);
  };
  std::vector<double> argmax(w.batch * w.out_pixels() * w.channels);
  for (int64_t i = 0; i < std::ssize(argmax); ++i) {
    const int64_t pixel = i / w.channels % w.out_pixels();
    const int64_t y = cell(w.y, pixel / w.x.out());
    argmax[i] = static_cast<double>(y * w.x.in + cell(w.x, pixel % w.x.out()));
  }
  const int64_t in = w.batch * w.in_pixels() * w.channels;
  return PoolGradient{w,
                      kind,
                      c.Floats(std::ssize(argmax)),
                      kind == PoolKind::kMax ? c.Ints(argmax) : Tensor{},
                      c.Result(in),
                      c.AnyEpilogue(in)};
}

LrnWindow AnyLrn(Case& c) {
  return {Size(c, 30, 300),
          Size(c, 20, 100),
          2 * c.Int(0, 5) + 1,
          c.Real(0.1F, 2),
          c.Chance() ? 0.75F : c.Real(0.2F, 1.5F),
          c.Real(0.5F, 2)};
}

Operation LrnCase(Case& c) {
  const LrnWindow w = AnyLrn(c);
  const int64_t count = w.pixels * w.channels;
  return Lrn{w, c.Floats(count, -3, 3), c.Result(count), c.AnyEpilogue(count)};
}

Operation LrnGradientCase(Case& c) {
  const LrnWindow w = AnyLrn(c);
  const int64_t count = w.pixels * w.channels;
  return LrnGradient{w, c.Floats(count, -3, 3), c.Floats(count),
                     c.Result(count), c.AnyEpilogue(count)};
}

Operation BatchNormSumsCase(Case& c) {
  BatchNormSums op{Size(c, 50, 2500), Size(c, 40, 100)};
  op.x = c.Floats(op.rows * op.channels, -1, 3);
  op.sums = c.Doubles(std::vector<double>(2 * op.channels, NAN));
  if (c.Chance()) {
    op.dy = c.Floats(op.rows * op.channels);
    op.moments = c.Floats(2 * op.channels, 0.5F, 1.5F);
    op.shift_gradient = c.Result(op.channels);
    op.scale_gradient = c.Result(op.channels);
  }
  return op;
}

// Sums as of `rows` values with a mean below 1 and a mean square above it.
Tensor Sums(Case& c, int64_t rows, int64_t channels) {
  std::vector<double> sums(2 * channels);
  for (int64_t i = 0; i < 2 * channels; ++i)
    sums[i] = static_cast<double>(rows) *
              (i < channels ? c.Real(-0.9F, 0.9F) : c.Real(1, 3));
  return c.Doubles(sums);
}

Operation BatchNormCase(Case& c) {
  const int64_t rows = Size(c, 50, 700);
  const int64_t channels = Size(c, 40, 100);
  const int64_t total = rows + c.Int(0, 1);
  return BatchNorm{rows,
                   channels,
                   total,
                   c.Floats(rows * channels),
                   c.Chance() ? Sums(c, total, channels) : Tensor{},
                   c.Floats(channels),
                   c.Floats(channels),
                   c.Floats(channels),
                   c.Floats(channels, 0.5F, 2),
                   c.Result(2 * channels),
                   c.Result(rows * channels),
                   c.AnyEpilogue(rows * channels),
                   c.Chance() ? 1e-5 : 0.1,
                   c.Chance(0.2) ? 0 : c.Real(0, 1)};
}

Operation BatchNormGradientCase(Case& c) {
  const int64_t rows = Size(c, 50, 700);
  const int64_t channels = Size(c, 40, 100);
  const int64_t count = rows * channels;
  return BatchNormGradient{rows,
                           channels,
                           2 * rows,
                           c.Floats(count),
                           c.Floats(count),
                           c.Floats(2 * channels, 0.5F, 1.5F),
                           Sums(c, rows, channels),
                           c.Floats(channels),
                           c.Result(count),
                           c.AnyEpilogue(count)};
}

SampleKeys AnyKey(Case& c) { return {RandomKey(c.Int(0, 99)), c.Int(0, 9)}; }

Operation DropoutCase(Case& c) {
  Dropout op{c.Int(1, 9), Size(c, 9, 70), Size(c, 40, 100), c.Real(0, 0.9F),
             AnyKey(c)};
  op.first_value = c.Int(0, 1000);
  const int64_t count = op.batch * op.pixels * op.channels;
  op.x = c.Floats(count);
  op.out = c.Result(count);
  op.epilogue = c.AnyEpilogue(count);
  return op;
}

Operation CropCase(Case& c) {
  const auto axis = [&] {
    const int64_t in = c.Int(1, 30);
    const int64_t pad = c.Int(0, 6);
    return WindowAxis{in, c.Int(1, in + 2 * pad), 1, pad};
  };
  Crop op{{c.Int(1, 20), c.Int(1, 4), axis(), axis()},
          c.Chance(),
          c.Chance(),
          c.Chance(),
          c.Real(-2, 2),
          AnyKey(c)};
  const int64_t planes = op.windows.batch * op.windows.channels;
  op.x = c.Floats(planes *
                  (op.gradient ? op.windows.area() : op.windows.in_pixels()));
  op.out = c.Result(planes *
                    (op.gradient ? op.windows.in_pixels() : op.windows.area()));
  return op;
}

// A random size for a matrix with a row for each sample, such as logits.
struct MatrixSize {
  explicit MatrixSize(Case& c)
      : rows(Size(c, 20, 60)),
        columns(Size(c, 40, 900)),
        count(rows * columns) {}

  int64_t rows, columns, count;
};

Operation SoftmaxCase(Case& c) {
  const MatrixSize s(c);
  const float spread = c.Chance() ? 3 : 300;
  return Softmax{s.rows, s.columns,
                 c.Floats(s.count, -spread - 100, spread - 100),
                 c.Result(s.count)};
}

Operation SoftmaxGradientCase(Case& c) {
  const MatrixSize s(c);
  return SoftmaxGradient{s.rows, s.columns, c.Floats(s.count, 0, 1),
                         c.Floats(s.count), c.Result(s.count)};
}

Operation CrossEntropyCase(Case& c) {
  const MatrixSize s(c);
  const bool masked = c.Chance(0.3);
  return CrossEntropy{s.rows,
                      s.columns,
                      c.Real(0.5F, 2),
                      c.Chance() ? 0 : 0.2F,
                      c.Floats(s.count, 0, c.Chance(0.9) ? 1 : 0),
                      Labels(c, s.rows, s.columns, masked),
                      Total(c, s.rows),
                      c.Chance() ? c.Floats(s.columns, 0, 2) : Tensor{},
                      masked ? Tensor{} : Mixes(c, s.rows, s.columns),
                      masked};
}

Operation CountCorrectCase(Case& c) {
  const MatrixSize s(c);
  const bool masked = c.Chance(0.3);
  return CountCorrect{s.rows,
                      s.columns,
                      c.Int(1, s.columns),
                      Coarse(c, s.count),
                      Labels(c, s.rows, s.columns, masked),
                      Total(c, s.rows),
                      masked};
}

Operation SumSquaresCase(Case& c) {
  const int64_t rows = Size(c, 4, 60);
  const int64_t columns = Size(c, 40, 9000);
  return SumSquares{rows, columns, c.Floats(rows * columns), Total(c, rows)};
}

Operation CrossEntropyGradientCase(Case& c) {
  const MatrixSize s(c);
  const bool masked = c.Chance(0.3);
  return CrossEntropyGradient{
      s.rows,
      s.columns,
      c.Real(0.5F, 2),
      c.Chance() ? 0 : 0.2F,
      c.Floats(s.count, 0, 1),
      Labels(c, s.rows, s.columns, masked),
      c.Result(s.count),
      c.Chance() ? c.Floats(s.columns, 0, 2) : Tensor{},
      c.Real(0.5F, 2),
      masked ? Tensor{} : Mixes(c, s.rows, s.columns),
      masked ? c.Doubles({static_cast<double>(c.Int(0, 3))}) : Tensor{}};
}

LossOperands AnyLoss(Case& c) {
  const MatrixSize s(c);
  const float spread = c.Chance() ? 2 : 200;
  return {{static_cast<LossFunction::Kind>(c.Int(0, 2)), c.Real(0.2F, 2)},
          s.rows,
          s.columns,
          c.Real(0.5F, 2),
          c.Floats(s.count, -spread, spread),
          c.Floats(s.count, 0, 1),
          c.Floats(2 * s.columns, 0, 2)};
}

Operation PointwiseLossCase(Case& c) {
  const LossOperands loss = AnyLoss(c);
  return PointwiseLoss{loss, Total(c, loss.rows)};
}

Operation PointwiseLossGradientCase(Case& c) {
  const LossOperands loss = AnyLoss(c);
  return PointwiseLossGradient{loss, c.Result(loss.rows * loss.columns)};
}

Operation RandomValuesCase(Case& c) {
  const MatrixSize s(c);
  RandomValues op{.kind = static_cast<RandomValues::Kind>(c.Int(0, 2)),
                  .rows = s.rows,
                  .columns = s.columns,
                  .key = {RandomKey(c.Int(0, 99)), c.Int(0, 99)},
                  .round = c.Int(0, 3),
                  .low = c.Real(-9, 0),
                  .high = c.Real(0, 9),
                  .floored = c.Chance(),
                  .first_column = c.Int(0, 99)};
  if (op.kind != RandomValues::Kind::kUniform) op.x = c.Floats(s.count, 0, 1);
  op.out = c.Result(s.count);
  return op;
}

Tensor Indices(Case& c, int64_t rows, int64_t vocabulary) {
  std::vector<double> indices(rows);
  for (double& index : indices)
    index = static_cast<double>(c.Int(0, vocabulary - 1));
  return c.Floats(indices);
}

TableShape AnyTable(Case& c) {
  return {Size(c, 30, 200), Size(c, 70, 250), c.Chance()};
}

Operation OneHotCase(Case& c) {
  const MatrixSize s(c);
  return OneHot{s.rows, s.columns, Indices(c, s.rows, s.columns),
                c.Result(s.count)};
}

Operation LookupCase(Case& c) {
  const int64_t rows = Size(c, 60, 400);
  TableShape table = AnyTable(c);
  if (!table.transposed && c.Chance()) table.format = AnyPanels(c);
  return Lookup{rows,
                table,
                Indices(c, rows, table.vocabulary),
                Weights(c, {table.format, table.vocabulary, table.columns}, 4),
                Optional(c, table.columns),
                c.Result(rows * table.columns),
                c.AnyEpilogue(rows * table.columns)};
}

Operation LookupGradientCase(Case& c) {
  const int64_t rows = Size(c, 60, 400);
  const TableShape table = AnyTable(c);
  LookupGradient op{rows, table, Indices(c, rows, table.vocabulary),
                    c.Floats(rows * table.columns)};
  if (!table.transposed) op.onto = Optional(c, table.count());
  op.out = op.onto && c.Chance() ? op.onto : c.Result(table.count());
  return op;
}

Operation ArgSortCase(Case& c) {
  const MatrixSize s(c);
  const int64_t top = c.Int(1, std::min<int64_t>(s.columns, 30));
  return ArgSort{s.rows, s.columns, top,
                 c.Chance() ? Coarse(c, s.count) : c.Floats(s.count),
                 c.Result(s.rows * top)};
}

// A recurrence's shape, now and then with several blocks of units, or of
// samples.
Sequences AnySequences(Case& c) {
  const Cell cell = c.Chance() ? Cell::kGru : Cell::kLstm;
  if (c.Chance(0.15)) return {cell, c.Int(1, 8), c.Int(2, 3), c.Int(250, 300)};
  if (c.Chance(0.15)) return {cell, c.Int(90, 130), c.Int(2, 3), c.Int(1, 40)};
  return {cell, c.Int(1, 14), c.Int(1, 6), Size(c, 40, 90)};
}

GateTensors RecurrentWeights(Case& c, const Sequences& s) {
  GateTensors weights;
  for (int gate = 0; gate < s.gates(); ++gate)
    weights[gate] = Weights(c, s.units * s.units, s.gates() * s.units);
  return weights;
}

Operation RecurrenceCase(Case& c) {
  const Sequences s = AnySequences(c);
  const int64_t count = s.rows() * s.units;
  Recurrence op{s};
  for (int gate = 0; gate < s.gates(); ++gate)
    op.trace.gates[gate] = c.Floats(count, -3, 3);
  op.weights = RecurrentWeights(c, s);
  op.trace.previous = c.Result(count);
  op.trace.inner = c.Result(count);
  op.out = c.Result(count);
  const auto any_state = [&] {
    return CellState{
        Optional(c, s.samples * s.units),
        s.cell == Cell::kLstm ? Optional(c, s.samples * s.units) : Tensor{}};
  };
  op.first = any_state();
  op.last = c.Chance() ? op.first : any_state();
  return op;
}

Operation RecurrenceGradientCase(Case& c) {
  const Sequences s = AnySequences(c);
  const int64_t count = s.rows() * s.units;
  RecurrenceGradient op{.sequences = s, .dy = c.Floats(count)};
  op.weights = RecurrentWeights(c, s);
  for (int gate = 0; gate < s.gates(); ++gate)
    op.trace.gates[gate] = c.Floats(count, gate == 2 ? -1 : 0, 1);
  op.trace.previous = c.Floats(count);
  op.trace.inner = c.Floats(count);
  if (c.Chance()) op.out = c.Result(s.samples * s.units);
  return op;
}

AttentionSetting AnyAttention(Case& c) {
  AttentionSetting s{.batch = c.Int(1, 3), .tokens = Size(c, 70, 220)};
  s.keys = s.tokens;
  s.kv_heads = c.Int(1, 2);
  if (s.tokens < 20 && c.Chance()) s.batch = c.Int(16, 33);
  s.heads = s.kv_heads * c.Int(1, 3);
  s.width = Size(c, 40, s.tokens > 70 ? 64 : 160);
  s.causal = c.Chance();
  s.joined = c.Chance(0.3);
  s.dropout = c.Chance(0.3) ? c.Real(0.05F, 0.6F) : 0;
  s.key = AnyKey(c);
  s.first_head = c.Int(0, 3);
  return s;
}

// Gives `op` its q, k, v and padding, which may be whole samples or have gaps.
void AddAttended(Case& c, auto& op) {
  const AttentionSetting& s = op.setting;
  const int64_t head = s.batch * s.tokens * s.width;
  const float spread = c.Chance(0.8) ? 1 : 4;
  op.q = c.Floats(head * (s.heads + (s.joined ? 2 * s.kv_heads : 0)), -spread,
                  spread);
  if (!s.joined) {
    op.k = c.Floats(head * s.kv_heads, -spread, spread);
    op.v = c.Floats(head * s.kv_heads);
  }
  if (c.Chance()) return;
  const double gaps = c.Chance(0.2) ? 0.3 : 0;
  std::vector<double> padding;
  for (int64_t sample = 0; sample < s.batch; ++sample) {
    const int64_t length = c.Chance(0.1) ? 0 : c.Int(1, s.tokens);
    for (int64_t t = 0; t < s.tokens; ++t)
      padding.push_back(t >= length || c.Chance(gaps) ? -1 : c.Int(0, 3));
  }
  op.padding = c.Floats(std::move(padding));
}

Operation AttentionCase(Case& c) {
  Attention op{AnyAttention(c)};
  AddAttended(c, op);
  op.log_sums = c.Result(CountValues(op.setting.shape()) / op.setting.width);
  op.out = c.Result(CountValues(op.setting.shape()));
  return op;
}

// The caches hold NaN where no token has been put, and so are compared as
// integers.
Operation CachedAttentionCase(Case& c) {
  AttentionSetting s = AnyAttention(c);
  s.batch = c.Int(1, 2);
  s.tokens = c.Chance() ? 1 : Size(c, 8, 80);
  const int64_t position = Size(c, 40, 300) - 1;
  s.keys = std::max<int64_t>(position + s.tokens + c.Int(-3, 30), 1);
  s.causal = true;
  s.joined = false;
  s.dropout = 0;
  const auto cache = [&] {
    const int64_t width = s.kv_heads * s.width;
    std::vector<double> values(s.batch * s.keys * width);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = std::bit_cast<int32_t>(
          i / width % s.keys < position + s.tokens ? c.Real(-2, 2) : NAN);
    return c.Ints(std::move(values));
  };
  const int64_t count = CountValues(s.shape());
  return Attention{s,
                   c.Floats(count),
                   cache(),
                   cache(),
                   {},
                   c.Floats(std::vector<double>(1, position)),
                   c.Result(count / s.width),
                   c.Result(count)};
}

// Its y and log_sums are those of the forward operation.
Operation AttentionGradientCase(Case& c) {
  const auto forward = std::get<Attention>(AttentionCase(c));
  Case::Contents results = c.Run(forward, *MakeReferenceDevice());
  const auto like = [&](Tensor x) {
    return x ? c.Result(std::ssize(results[x.id])) : Tensor{};
  };
  c.Set(forward.out, results[forward.out.id]);
  c.Set(forward.log_sums, results[forward.log_sums.id]);
  return AttentionGradient{
      forward.setting,  forward.q,
      forward.k,        forward.v,
      forward.padding,  forward.out,
      forward.log_sums, c.Floats(CountValues(forward.setting.shape())),
      like(forward.q),  like(forward.k),
      like(forward.v)};
}

Tensor Position(Case& c, int64_t most) {
  return c.Chance(0.3) ? Tensor{}
                       : c.Floats(std::vector<double>(1, c.Int(0, most)));
}

Operation RotateCase(Case& c) {
  Rotate op{c.Int(1, 3), Size(c, 20, 100), c.Int(1, 5), 2 * Size(c, 34, 64)};
  op.positions = op.tokens + c.Int(0, 20);
  op.back = c.Chance();
  const int64_t count = op.batch * op.tokens * op.heads * op.width;
  op.x = c.Floats(count);
  op.turns = c.Floats(op.positions * op.width);
  op.position = Position(c, 20);
  op.out = c.Chance() ? op.x : c.Result(count);
  return op;
}

Operation AppendTokensCase(Case& c) {
  AppendTokens op{c.Int(1, 3), c.Int(1, 20), c.Int(1, 40), Size(c, 70, 300)};
  op.x = c.Floats(op.batch * op.tokens * op.width);
  op.position = Position(c, op.capacity + 2);
  op.cache = c.Floats(op.batch * op.capacity * op.width);
  return op;
}

Activation AnyGateFunction(Case& c) {
  using Kind = Activation::Kind;
  constexpr std::array kFunctions{
      Activation::Relu(), Activation::Sigmoid(), Activation::Of(Kind::kGelu),
      Activation::Of(Kind::kGeluTanh), Activation::Of(Kind::kSilu)};
  return kFunctions[c.Int(0, kFunctions.size() - 1)];
}

Operation GateCase(Case& c) {
  Gate op{Size(c, 70, 40000), AnyGateFunction(c)};
  op.gate = c.Floats(op.count, -6, 6);
  op.x = c.Floats(op.count);
  op.out = c.Chance() ? op.gate : c.Result(op.count);
  return op;
}

Operation GateGradientCase(Case& c) {
  GateGradient op{Size(c, 70, 40000), AnyGateFunction(c)};
  op.gate = c.Floats(op.count, -6, 6);
  op.x = c.Floats(op.count);
  op.dy = c.Floats(op.count);
  if (c.Chance(0.8)) op.out = c.Chance() ? op.dy : c.Result(op.count);
  if (!op.out || c.Chance(0.8)) op.x_gradient = c.Result(op.count);
  return op;
}

// With `kLarge`, the logits are too many to be held at once.
template <bool kLarge>
Operation LinearCrossEntropyCase(Case& c) {
  LinearCrossEntropy op{
      .rows = kLarge ? c.Int(1100, 1200) : Size(c, 40, 600),
      .depth = kLarge ? c.Int(3, 9) : Size(c, 70, 200),
      .classes = kLarge ? c.Int(4200, 4400) : 1 + Size(c, 70, 900),
      .transposed = c.Chance(0.7),
      .format = !kLarge && c.Chance(0.4) ? AnyPanels(c) : WeightFormat::kPlain,
      .scale = c.Real(0.5F, 2),
      .smoothing = c.Chance() ? 0 : 0.2F};
  const float spread = c.Chance(0.8) ? 2 : 50;
  op.x = c.Floats(op.rows * op.depth, -spread, spread);
  op.weights = Weights(c, op.matrix(), op.depth);
  op.bias = Optional(c, op.classes);
  op.labels = !kLarge && c.Chance(0.1)
                  ? c.Ints(std::vector<double>(op.rows, -1))
                  : Labels(c, op.rows, op.classes, !kLarge && c.Chance());
  if (c.Chance()) op.counted = c.Doubles({static_cast<double>(c.Int(0, 3))});
  op.total = c.Doubles({0.5, 3});
  if (c.Chance(0.8)) op.correct = c.Doubles({1, 3});
  if (!kLarge && c.Chance(0.2)) return op;
  if (c.Chance(0.8)) op.x_gradient = c.Result(op.rows * op.depth);
  if (op.format == WeightFormat::kPlain && (kLarge || c.Chance(0.8)))
    op.weights_gradient = c.Result(op.depth * op.classes);
  if (op.bias) op.bias_gradient = c.Result(op.classes);
  return op;
}

// The words of `values`, for a tensor of int32.
template <typename T>
std::vector<double> WordsOf(const std::vector<T>& values) {
  std::vector<int32_t> words(
      CeilDiv(values.size() * sizeof(T), sizeof(int32_t)));
  std::memcpy(words.data(), values.data(), values.size() * sizeof(T));
  return {words.begin(), words.end()};
}

ImageChanges AnyChanges(Case& c, const MakeBatch& op) {
  const auto below = [&](int64_t end) {
    return static_cast<int32_t>(c.Int(0, end - 1));
  };
  ImageChanges changes{.mirrored = below(2),
                       .top = below(op.height),
                       .left = below(op.width),
                       .height = below(op.height),
                       .width = below(op.width),
                       .share = c.Real(0, 0.5)};
  const int first = below(4);
  for (int i = 0; i < 4; ++i)
    changes.jitters[i] = {static_cast<Jitter::Kind>((first + i) % 4),
                          c.Chance(0.7) ? c.Real(-0.5, 0.5) : 0};
  return changes;
}

Operation MakeBatchCase(Case& c) {
  MakeBatch op{.rows = c.Int(1, 9),
               .channels = c.Chance() ? 1 : 3,
               .height = c.Int(1, 40),
               .width = c.Int(1, 40),
               .sources = c.Int(1, 2),
               .are_bytes = c.Chance(),
               .blue_first = c.Chance()};
  const int64_t values = op.channels * op.pixels();
  op.runs = std::array<int64_t, 4>{0, 1, op.channels, values}[c.Int(0, 3)];
  if (op.runs > 0) {
    op.mean = c.Floats(op.runs, 0, 255);
    op.deviation = c.Floats(op.runs, 30, 90);
  }
  constexpr int64_t kSlots = 5;
  std::vector<uint8_t> bytes(kSlots * values);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(c.Int(0, 255));
  op.samples =
      op.are_bytes ? c.Ints(WordsOf(bytes)) : c.Floats(kSlots * values, 0, 255);
  std::vector<double> slots(op.rows * op.sources, -1);
  std::generate_n(slots.begin(), c.Int(1, op.rows) * op.sources,
                  [&] { return c.Int(0, kSlots - 1); });
  op.slots = c.Ints(slots);
  std::vector<ImageChanges> changes(slots.size());
  for (ImageChanges& each : changes) each = AnyChanges(c, op);
  if (op.sources == 2 || c.Chance()) op.changes = c.Ints(WordsOf(changes));
  op.out = c.Result(op.rows * values);
  return op;
}

Operation WorkingCopyCase(Case& c) {
  WorkingCopy op{.rows = Size(c, 40, 70), .area = c.Chance() ? 1 : c.Int(2, 9)};
  op.columns = op.area * Size(c, 20, 70);
  if (op.area == 1 && c.Chance(0.7)) {
    op.format = AnyPanels(c);
    op.transposed = c.Chance();
  }
  op.x = Weights(c, op.matrix(), 1);
  op.out = c.Result(op.rows * op.columns);
  return op;
}

}  // namespace

std::vector<Generator> Generators() {
  return {
      {"Elementwise", 60, ElementwiseCase},
      {"Function", 200, FunctionCase},
      {"ClipByNorm", 10, ClipByNormCase},
      {"Binary", 100, BinaryCase},
      {"Reduce", 50, ReduceCase},
      {"Resample", 20, ResampleCase},
      {"Permute", 50, PermuteCase},
      {"Matmul", 40, MatmulCase},
      {"LayerNorm", 30, LayerNormCase},
      {"LayerNormGradient", 30, LayerNormGradientCase},
      {"Transpose", 20, TransposeCase},
      {"CopyColumns", 10, CopyColumnsCase},
      {"MakeBatch", 40, MakeBatchCase},
      {"WorkingCopy", 30, WorkingCopyCase},
      {"Update", 80, UpdateCase},
      {"Dense", 80, DenseCase<false>},
      {"TallDense", 20, DenseCase<true>},
      {"PackedDense", 60, PackedDenseCase},
      {"LargeDense", 8, LargeDenseCase},
      {"DeepDense", 4, DeepDenseCase},
      {"FewRowsDense", 20, FewRowsDenseCase},
      {"NarrowDense", 12, NarrowDenseCase},
      {"LargeDenseWeightGradient", 8, TokensWeightGradientCase<false>},
      {"NarrowDenseWeightGradient", 12, TokensWeightGradientCase<true>},
      {"DenseWeightGradient", 60, DenseWeightGradientCase<false>},
      {"TallDenseWeightGradient", 20, DenseWeightGradientCase<true>},
      {"Convolution", 80, ConvolutionCase<AnyConvolution>},
      {"ConvolutionGradient", 80, ConvolutionGradientCase<AnyConvolution>},
      {"FastConvolution", 40, ConvolutionCase<FastConvolution>},
      {"FastConvolutionGradient", 40, ConvolutionGradientCase<FastConvolution>},
      {"LargeImageConvolutionGradient", 4,
       ConvolutionGradientCase<LargeImageConvolution>},
      {"SlicedConvolution", 3, ConvolutionCase<SlicedConvolution>},
      {"SlicedConvolutionGradient", 4,
       ConvolutionGradientCase<SlicedConvolution>},
      {"WideConvolution", 3, ConvolutionCase<WideConvolution>},
      {"WideConvolutionGradient", 6, ConvolutionGradientCase<WideConvolution>},
      {"ConvolutionGradientInRounds", 1,
       ConvolutionGradientCase<WideConvolutionInRounds>},
      {"PointwiseConvolution", 25, ConvolutionCase<PointwiseConvolution>},
      {"PointwiseConvolutionGradient", 25,
       ConvolutionGradientCase<PointwiseConvolution>},
      {"PatchConvolution", 20, ConvolutionCase<PatchConvolution>},
      {"PatchConvolutionGradient", 20,
       ConvolutionGradientCase<PatchConvolution>},
      {"DilatedConvolution", 20, ConvolutionCase<DilatedConvolution>},
      {"DilatedConvolutionGradient", 20,
       ConvolutionGradientCase<DilatedConvolution>},
      {"GroupedConvolution", 15, ConvolutionCase<GroupedConvolution>},
      {"GroupedConvolutionGradient", 15,
       ConvolutionGradientCase<GroupedConvolution>},
      {"DepthwiseConvolution", 60, ConvolutionCase<DepthwiseConvolution>},
      {"DepthwiseConvolutionGradient", 60,
       ConvolutionGradientCase<DepthwiseConvolution>},
      {"Pool", 60, PoolCase},
      {"PoolGradient", 60, PoolGradientCase},
      {"Lrn", 30, LrnCase},
      {"LrnGradient", 30, LrnGradientCase},
      {"BatchNormSums", 40, BatchNormSumsCase},
      {"BatchNorm", 30, BatchNormCase},
      {"BatchNormGradient", 30, BatchNormGradientCase},
      {"Dropout", 20, DropoutCase},
      {"Crop", 40, CropCase},
      {"Softmax", 20, SoftmaxCase},
      {"SoftmaxGradient", 20, SoftmaxGradientCase},
      {"CrossEntropy", 30, CrossEntropyCase},
      {"CountCorrect", 30, CountCorrectCase},
      {"SumSquares", 20, SumSquaresCase},
      {"CrossEntropyGradient", 20, CrossEntropyGradientCase},
      {"PointwiseLoss", 40, PointwiseLossCase},
      {"PointwiseLossGradient", 40, PointwiseLossGradientCase},
      {"RandomValues", 30, RandomValuesCase},
      {"OneHot", 10, OneHotCase},
      {"Lookup", 40, LookupCase},
      {"LookupGradient", 30, LookupGradientCase},
      {"ArgSort", 20, ArgSortCase},
      {"Recurrence", 50, RecurrenceCase},
      {"RecurrenceGradient", 50, RecurrenceGradientCase},
      {"Attention", 50, AttentionCase},
      {"CachedAttention", 30, CachedAttentionCase},
      {"AttentionGradient", 40, AttentionGradientCase},
      {"Rotate", 20, RotateCase},
      {"AppendTokens", 20, AppendTokensCase},
      {"Gate", 20, GateCase},
      {"GateGradient", 30, GateGradientCase},
      {"LinearCrossEntropy", 50, LinearCrossEntropyCase<false>},
      {"LinearCrossEntropyInBlocks", 2, LinearCrossEntropyCase<true>}};
}

}  // namespace singa
