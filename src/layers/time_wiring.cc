#include "layers/time_wiring.h"

#include <algorithm>

namespace singa {
namespace {

// Each sample is a row of a matrix, with its steps side by side.
class TimeWiringLayer final : public Layer {
 public:
  TimeWiringLayer(const TimeWiring& wiring, const Shape& source, bool exact)
      : samples_(source[0] / wiring.source_steps),
        source_width_(CountValues(source) / samples_),
        step_width_(wiring.joins ? source_width_
                                 : source_width_ / wiring.source_steps),
        width_(step_width_ * std::ssize(wiring.picks)) {
    traits_ = {.outputs = {wiring.ShapeOf(source)},
               .layout = wiring.joins ? LayerTraits::Wants::kPlain
                                      : LayerTraits::Wants::kEither,
               .exact_outputs = exact};
    for (int64_t step = 0; step < std::ssize(wiring.picks); ++step) {
      const int64_t pick = wiring.picks[step];
      const bool goes_on =
          !runs_.empty() &&
          (runs_.back().pick == TimeWiring::kZeros
               ? pick == TimeWiring::kZeros
               : pick == runs_.back().pick + runs_.back().steps);
      if (!goes_on) runs_.push_back({step, pick});
      ++runs_.back().steps;
    }
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor out = emitter.New(samples_ * width_);
    for (const Run& run : runs_) {
      const bool zeros = run.pick == TimeWiring::kZeros;
      emitter.Emit(CopyColumns{
          samples_, run.steps * step_width_, zeros ? Tensor{} : ports.inputs[0],
          source_width_, zeros ? 0 : run.pick * step_width_, out, width_,
          run.first * step_width_});
    }
    ports.outputs = {out};
  }

  // Either one run reads the source, or the source has a single step, which
  // every run reads.
  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    const int64_t count = samples_ * source_width_;
    Tensor& sum = gradients.of_inputs[0];
    for (const Run& run : runs_) {
      if (run.pick == TimeWiring::kZeros) continue;
      const int64_t columns = run.steps * step_width_;
      const Tensor term =
          columns == source_width_
              ? emitter.New(count)
              : emitter.Compute(count, Elementwise{.count = count});
      emitter.Emit(CopyColumns{samples_, columns, gradients.of_outputs[0],
                               width_, run.first * step_width_, term,
                               source_width_, run.pick * step_width_});
      sum = sum ? emitter.Compute(count,
                                  Elementwise{.count = count,
                                              .x = sum,
                                              .epilogue = {.addend = term}})
                : term;
    }
  }

 private:
  // Neighbouring steps that are neighbours in the source too.
  struct Run {
    int64_t first = 0, pick = 0, steps = 0;
  };

  int64_t samples_;
  int64_t source_width_, step_width_, width_;
  std::vector<Run> runs_;
};

}  // namespace

bool TimeWiring::is_direct() const {
  int64_t step = 0;
  return !joins && std::ssize(picks) == source_steps &&
         std::all_of(picks.begin(), picks.end(),
                     [&](int64_t pick) { return pick == step++; });
}

Shape TimeWiring::ShapeOf(Shape source) const {
  source[0] = source[0] / source_steps * std::ssize(picks);
  if (joins) source[1] *= source_steps;
  return source;
}

std::unique_ptr<Layer> MakeTimeWiring(const TimeWiring& wiring,
                                      const Shape& source, bool exact) {
  return std::make_unique<TimeWiringLayer>(wiring, source, exact);
}

}  // namespace singa
