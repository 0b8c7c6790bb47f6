#include <algorithm>
#include <cmath>
#include <vector>

#include "device/reference/blas.h"
#include "device/reference/operations.h"

namespace singa::reference {
namespace {

// A cell of a window that is not padding.
struct WindowCell {
  int64_t tap;    // Its place in the window, row-major.
  int64_t pixel;  // Its place in the image, row-major.
};

// The cells of each window, by output pixel.
std::vector<std::vector<WindowCell>> CellsOf(const Windows& w) {
  std::vector<std::vector<WindowCell>> cells(w.out_pixels());
  for (int64_t out = 0; out < w.out_pixels(); ++out) {
    for (int64_t tap = 0; tap < w.area(); ++tap) {
      const int64_t y =
          out / w.x.out() * w.y.stride - w.y.pad + tap / w.x.kernel;
      const int64_t x =
          out % w.x.out() * w.x.stride - w.x.pad + tap % w.x.kernel;
      if (y >= 0 && y < w.y.in && x >= 0 && x < w.x.in)
        cells[out].push_back({tap, y * w.x.in + x});
    }
  }
  return cells;
}

// An image as a matrix with one window per row, (out pixels, channels * area).
class Unfolding {
 public:
  explicit Unfolding(const Windows& w) : w_(w), cells_(CellsOf(w)) {}

  [[nodiscard]] int64_t width() const { return w_.channels * w_.area(); }

  [[nodiscard]] std::vector<float> Unfold(const float* image) const {
    std::vector<float> matrix(w_.out_pixels() * width());
    ForEachPair([&](int64_t in_matrix, int64_t in_image) {
      matrix[in_matrix] = image[in_image];
    });
    return matrix;
  }

  // The adjoint of Unfold.
  void Fold(const std::vector<float>& matrix, float* image) const {
    std::fill_n(image, w_.in_pixels() * w_.channels, 0.0F);
    ForEachPair([&](int64_t in_matrix, int64_t in_image) {
      image[in_image] += matrix[in_matrix];
    });
  }

 private:
  void ForEachPair(auto&& visit) const {
    for (int64_t out = 0; out < w_.out_pixels(); ++out) {
      for (const WindowCell& cell : cells_[out]) {
        for (int64_t c = 0; c < w_.channels; ++c) {
          visit(out * width() + c * w_.area() + cell.tap,
                cell.pixel * w_.channels + c);
        }
      }
    }
  }

  Windows w_;
  std::vector<std::vector<WindowCell>> cells_;
};

float Divisor(const Windows& w, PoolKind kind,
              const std::vector<WindowCell>& window) {
  return static_cast<float>(kind == PoolKind::kAverage ? w.area()
                                                       : std::ssize(window));
}

}  // namespace

void Run(const Convolution& op, const Frame& frame, const Blas& blas) {
  const Windows& w = op.windows;
  const Unfolding unfolding(w);
  for (int64_t n = 0; n < w.batch; ++n) {
    const std::vector<float> patches =
        unfolding.Unfold(frame.Get(op.x) + n * w.in_pixels() * w.channels);
    blas.Multiply(w.out_pixels(), unfolding.width(), op.filters,
                  {patches.data()}, {frame.Get(op.weights), true},
                  frame.Get(op.out) + n * w.out_pixels() * op.filters);
  }
  AddBias(frame.Get(op.bias), w.batch * w.out_pixels(), op.filters,
          frame.Get(op.out));
  Finish(op.epilogue, op.out, w.batch * w.out_pixels() * op.filters, frame);
}

void Run(const ConvolutionGradient& op, const Frame& frame, const Blas& blas) {
  const Windows& w = op.windows;
  const Unfolding unfolding(w);
  const int64_t image = w.in_pixels() * w.channels;
  for (int64_t n = 0; n < w.batch; ++n) {
    const float* dy = frame.Get(op.dy) + n * w.out_pixels() * op.filters;
    std::vector<float> patches = unfolding.Unfold(frame.Get(op.x) + n * image);
    blas.Multiply(op.filters, w.out_pixels(), unfolding.width(), {dy, true},
                  {patches.data()}, frame.Get(op.weights_gradient),
                  n == 0 ? 0 : 1);
    if (!op.out) continue;
    blas.Multiply(w.out_pixels(), op.filters, unfolding.width(), {dy},
                  {frame.Get(op.weights)}, patches.data());
    unfolding.Fold(patches, frame.Get(op.out) + n * image);
  }
  if (op.out) Finish(op.epilogue, op.out, w.batch * image, frame);
  if (op.bias_gradient)
    Run(SumRows{w.batch * w.out_pixels(), op.filters, op.dy, op.bias_gradient},
        frame);
}

void Run(const Pool& op, const Frame& frame) {
  const Windows& w = op.windows;
  const auto cells = CellsOf(w);
  int64_t i = 0;
  for (int64_t n = 0; n < w.batch; ++n) {
    for (const std::vector<WindowCell>& window : cells) {
      for (int64_t c = 0; c < w.channels; ++c, ++i) {
        const auto at = [&](int64_t pixel) {
          return frame.Get(op.x)[(n * w.in_pixels() + pixel) * w.channels + c];
        };
        int64_t best = window.front().pixel;
        float sum = 0;
        for (const WindowCell& cell : window) {
          if (at(cell.pixel) > at(best) || std::isnan(at(cell.pixel)))
            best = cell.pixel;
          sum += at(cell.pixel);
        }
        frame.Get(op.out)[i] = op.kind == PoolKind::kMax
                                   ? at(best)
                                   : sum / Divisor(w, op.kind, window);
        if (op.argmax)
          frame.Get<int32_t>(op.argmax)[i] = static_cast<int32_t>(best);
      }
    }
  }
  Finish(op.epilogue, op.out, i, frame);
}

void Run(const PoolGradient& op, const Frame& frame) {
  const Windows& w = op.windows;
  const auto cells = CellsOf(w);
  const int64_t image = w.in_pixels() * w.channels;
  std::fill_n(frame.Get(op.out), w.batch * image, 0.0F);
  int64_t i = 0;
  for (int64_t n = 0; n < w.batch; ++n) {
    for (const std::vector<WindowCell>& window : cells) {
      for (int64_t c = 0; c < w.channels; ++c, ++i) {
        float* dx = frame.Get(op.out) + n * image + c;
        const float dy = frame.Get(op.dy)[i];
        if (op.kind == PoolKind::kMax) {
          dx[frame.Get<int32_t>(op.argmax)[i] * w.channels] += dy;
        } else {
          for (const WindowCell& cell : window)
            dx[cell.pixel * w.channels] += dy / Divisor(w, op.kind, window);
        }
      }
    }
  }
  Finish(op.epilogue, op.out, w.batch * image, frame);
}

}  // namespace singa::reference
