#include "report/axis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace singa {
namespace {

// The least of 1, 2 or 5 times a power of ten that covers `length` in a few
// strides.
double Stride(double length) {
  constexpr double kMostStrides = 6;
  const double power =
      std::pow(10, std::floor(std::log10(length / kMostStrides)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * kMostStrides >= length) return factor * power;
  }
  return 10 * power;
}

// The multiples of `stride` from `start` to `end`, allowing for rounding.
std::vector<double> Multiples(double stride, double start, double end) {
  constexpr double kSlack = 1e-6;
  std::vector<double> multiples;
  for (int64_t i = std::llround(std::ceil(start / stride - kSlack));
       static_cast<double>(i) <= end / stride + kSlack; ++i)
    multiples.push_back(static_cast<double>(i) * stride);
  return multiples;
}

}  // namespace

Axis Axis::Linear(double least, double most) {
  const double size = std::max(std::abs(least), std::abs(most));
  if (size < 1e-30) {
    least = 0;
    most = 1;
  } else if (most - least < size * 1e-4) {  // Labels could not tell them apart.
    least -= size / 10;
    most += size / 10;
  }
  const double stride = Stride(most - least);
  Axis axis(std::floor(least / stride) * stride,
            std::ceil(most / stride) * stride);
  for (const double value : Multiples(stride, axis.start_, axis.end_))
    axis.ticks_.push_back({value, fmt::format("{:g}", value)});
  return axis;
}

Axis Axis::Logarithmic(double least, double most) {
  const double start = std::log10(least);
  const double end = std::log10(most);
  const double stride = std::max(Stride(end - start), 1.0);
  Axis axis(std::floor(start / stride) * stride,
            std::ceil(end / stride) * stride);
  axis.is_logarithmic_ = true;
  for (const double exponent : Multiples(stride, axis.start_, axis.end_)) {
    const double value = std::pow(10, exponent);
    if (value > 0) axis.ticks_.push_back({value, fmt::format("{:g}", value)});
  }
  return axis;
}

Axis Axis::OfSteps(double first, double last) {
  Axis axis(first, std::max(last, first + 1));
  const double stride = std::max(Stride(axis.end_ - first), 1.0);
  const double unit = stride >= 5e5 ? 1e6 : (stride >= 1e3 ? 1e3 : 1);
  const char* suffix = unit == 1e6 ? "M" : (unit == 1e3 ? "k" : "");
  for (const double value : Multiples(stride, first, axis.end_)) {
    axis.ticks_.push_back({value, fmt::format("{:.10g}{}", value / unit,
                                              value > 0 ? suffix : "")});
  }
  return axis;
}

double Axis::Fraction(double value) const {
  return ((is_logarithmic_ ? std::log10(value) : value) - start_) /
         (end_ - start_);
}

}  // namespace singa
