#include <algorithm>

#include "device/reference/operations.h"
#include "tensor/random_values.h"

namespace singa::reference {

void Finish(const Epilogue& epilogue, Tensor out, int64_t count,
            const Frame& frame) {
  float* values = frame.Get(out);
  for (int64_t i = 0; i < count; ++i) {
    if (epilogue.addend) values[i] += frame.Get(epilogue.addend)[i];
    values[i] = epilogue.activation.Apply(values[i]);
    if (epilogue.derivative_at)
      values[i] *= epilogue.derivative_of.Derivative(
          frame.Get(epilogue.derivative_at)[i]);
  }
}

void Run(const Elementwise& op, const Frame& frame) {
  for (int64_t i = 0; i < op.count; ++i)
    frame.Get(op.out)[i] = op.x ? op.scale * frame.Get(op.x)[i] : 0;
  Finish(op.epilogue, op.out, op.count, frame);
}

void Run(const Transpose& op, const Frame& frame) {
  const float* x = frame.Get(op.x);
  for (int64_t n = 0; n < op.batch; ++n) {
    for (int64_t row = 0; row < op.rows; ++row) {
      for (int64_t column = 0; column < op.columns; ++column) {
        frame.Get(op.out)[(n * op.columns + column) * op.rows + row] = *x++;
      }
    }
  }
  Finish(op.epilogue, op.out, op.batch * op.rows * op.columns, frame);
}

void Run(const CopyColumns& op, const Frame& frame) {
  for (int64_t row = 0; row < op.rows; ++row) {
    for (int64_t column = 0; column < op.columns; ++column) {
      frame.Get(op.out)[row * op.out_width + op.out_first + column] =
          op.x ? frame.Get(op.x)[row * op.x_width + op.x_first + column] : 0;
    }
  }
}

void Run(const Dropout& op, const Frame& frame) {
  int64_t i = 0;
  for (int64_t n = 0; n < op.batch; ++n) {
    const DropoutMask mask(op, frame.state.step, n);
    for (int64_t pixel = 0; pixel < op.pixels; ++pixel) {
      for (int64_t c = 0; c < op.channels; ++c, ++i) {
        const float factor =
            mask.Keeps(c * op.pixels + pixel) ? 1 / (1 - op.ratio) : 0;
        frame.Get(op.out)[i] = factor * frame.Get(op.x)[i];
      }
    }
  }
  Finish(op.epilogue, op.out, i, frame);
}

void Run(const RandomValues& op, const Frame& frame) {
  for (int64_t i = 0; i < op.rows * op.columns; ++i) {
    const RandomRow random_row(op, frame.state.step, i / op.columns);
    frame.Get(op.out)[i] =
        random_row.Value(op, i % op.columns, op.x ? frame.Get(op.x)[i] : 0);
  }
}

void Run(const Crop& op, const Frame& frame) {
  const Windows& w = op.windows;
  const int64_t planes = w.batch * w.channels;
  std::fill_n(frame.Get(op.out),
              planes * (op.gradient ? w.in_pixels() : w.area()), 0.0F);
  for (int64_t plane = 0; plane < planes; ++plane) {
    const CropWindow window(op, frame.state.step, plane / w.channels);
    for (int64_t row = 0; row < w.y.kernel; ++row) {
      for (int64_t column = 0; column < w.x.kernel; ++column) {
        const int64_t y = window.top + row;
        const int64_t x =
            window.left + (window.mirrored ? w.x.kernel - 1 - column : column);
        if (y < 0 || y >= w.y.in || x < 0 || x >= w.x.in) continue;
        int64_t from = (plane * w.y.in + y) * w.x.in + x;
        int64_t to = (plane * w.y.kernel + row) * w.x.kernel + column;
        if (op.gradient) std::swap(from, to);
        frame.Get(op.out)[to] = op.scale * frame.Get(op.x)[from];
      }
    }
  }
}

}  // namespace singa::reference
