// The range and the ticks of a chart's axis.

#ifndef SINGA_REPORT_AXIS_H_
#define SINGA_REPORT_AXIS_H_

#include <string>
#include <vector>

namespace singa {

class Axis {
 public:
  struct Tick {
    double value = 0;
    std::string label;
  };

  // Linear and Logarithmic axes run from a tick at or below `least` to one at
  // or above `most`.
  static Axis Linear(double least, double most);
  // Needs 0 < least < most.
  static Axis Logarithmic(double least, double most);
  // An axis from `first` to `last`, with ticks at whole numbers such as "20k".
  static Axis OfSteps(double first, double last);

  // Where `value` lies on the axis: from 0 at the start to 1 at the end.
  [[nodiscard]] double Fraction(double value) const;
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }
  [[nodiscard]] bool is_logarithmic() const { return is_logarithmic_; }

 private:
  Axis(double start, double end) : start_(start), end_(end) {}

  double start_, end_;  // Exponents, on a logarithmic axis.
  bool is_logarithmic_ = false;
  std::vector<Tick> ticks_;
};

}  // namespace singa

#endif  // SINGA_REPORT_AXIS_H_
