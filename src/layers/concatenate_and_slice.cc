// Joining values along an axis and cutting one apart: each other's gradient.

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// A value's shape, and the sizes of its slices along one axis.
class Slices {
 public:
  Slices() = default;
  Slices(Shape whole, size_t axis, std::vector<int64_t> sizes)
      : whole_(std::move(whole)), axis_(axis), sizes_(std::move(sizes)) {}

  // An absent slice counts as zeros.
  Tensor Join(Emitter& emitter, Layout layout,
              const std::vector<Tensor>& slices) const {
    const Tensor whole = emitter.New(CountValues(whole_));
    const int64_t rows = Rows(layout);
    const int64_t width = CountValues(whole_) / rows;
    int64_t first = 0;
    for (size_t i = 0; i < slices.size(); ++i) {
      const int64_t columns = width / whole_[axis_] * sizes_[i];
      emitter.Emit(CopyColumns{rows, columns, slices[i], columns, 0, whole,
                               width, first});
      first += columns;
    }
    return whole;
  }

  std::vector<Tensor> Cut(Emitter& emitter, Layout layout, Tensor whole,
                          const std::vector<bool>& wanted) const {
    std::vector<Tensor> slices(sizes_.size());
    const int64_t rows = Rows(layout);
    const int64_t width = CountValues(whole_) / rows;
    int64_t first = 0;
    for (size_t i = 0; i < slices.size(); ++i) {
      const int64_t columns = width / whole_[axis_] * sizes_[i];
      if (wanted[i])
        slices[i] = emitter.Compute(
            rows * columns,
            CopyColumns{rows, columns, whole, width, first, {}, columns, 0});
      first += columns;
    }
    return slices;
  }

 private:
  // The product of the axes that come before axis_ in memory.
  [[nodiscard]] int64_t Rows(Layout layout) const {
    const int64_t before = CountValues(
        Shape(whole_.begin(), whole_.begin() + static_cast<int64_t>(axis_)));
    if (layout == Layout::kPlain || whole_.size() != 4 || axis_ == 0)
      return before;
    return axis_ == 1 ? before * whole_[2] * whole_[3] : before / whole_[1];
  }

  Shape whole_;
  size_t axis_ = 0;
  std::vector<int64_t> sizes_;
};

size_t RequireAxis(const LayerSetup& setup, std::string_view options,
                   std::string_view field, int64_t axis) {
  if (axis >= std::ssize(setup.inputs[0])) {
    throw setup.Error(
        options,
        fmt::format("{} is {}, but its source {}. Use 0 (the batch) to {}.",
                    field, axis, setup.Source(0), setup.inputs[0].size() - 1));
  }
  return axis;
}

class ConcatenateLayer final : public Layer {
 public:
  explicit ConcatenateLayer(const LayerSetup& setup) {
    const ConcateProto& options = setup.conf.concate_conf();
    if (setup.inputs.empty())
      throw setup.Error("srclayers",
                        "it has no srclayers. List the layers to join.");
    if (options.has_num_concates())
      setup.RequireSources(options.num_concates(),
                           "as many as num_concates says");
    const size_t axis = RequireAxis(setup, "concate_conf", "concate_dim",
                                    options.concate_dim());
    Shape whole = setup.inputs[0];
    std::vector<int64_t> sizes;
    for (int i = 0; i < std::ssize(setup.inputs); ++i) {
      if (setup.inputs[i].size() == whole.size())
        whole[axis] = setup.inputs[i][axis];
      if (setup.inputs[i] != whole) {
        throw setup.Error(
            "srclayers",
            fmt::format("{} and {}. Layers that are joined may differ only "
                        "along concate_dim, which is {}.",
                        setup.Source(0), setup.Source(i), axis));
      }
      sizes.push_back(whole[axis]);
    }
    whole[axis] = std::reduce(sizes.begin(), sizes.end());
    traits_.outputs = {whole};
    slices_ = {whole, axis, sizes};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {slices_.Join(emitter, ports.layout, ports.inputs)};
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs = slices_.Cut(
        emitter, ports.layout, gradients.of_outputs[0], gradients.wanted);
  }

 private:
  Slices slices_;
};

class SliceLayer final : public Layer {
 public:
  explicit SliceLayer(const LayerSetup& setup) {
    setup.RequireSources(1);
    const SliceProto& options = setup.conf.slice_conf();
    const size_t axis =
        RequireAxis(setup, "slice_conf", "slice_dim", options.slice_dim());
    const int count = options.num_slices();
    Shape slice = setup.inputs[0];
    if (slice[axis] % count != 0) {
      throw setup.Error("slice_conf",
                        fmt::format("num_slices is {}, but its source {}. "
                                    "Along slice_dim {}, use a divisor of {}.",
                                    count, setup.Source(0), axis, slice[axis]));
    }
    if (setup.consumers > count) {
      throw setup.Error("slice_conf",
                        fmt::format("num_slices is {}, but {} layers read it "
                                    "and each takes one slice. "
                                    "Set num_slices to {}.",
                                    count, setup.consumers, setup.consumers));
    }
    // Slices that no layer reads stay together as one.
    slice[axis] /= count;
    traits_ = {
        .outputs = std::vector<Shape>(std::max(setup.consumers, 1), slice),
        .output_per_consumer = true};
    std::vector<int64_t> sizes(traits_.outputs.size(), slice[axis]);
    used_.assign(sizes.size(), true);
    if (const int64_t unread = count - std::ssize(sizes); unread > 0) {
      sizes.push_back(unread * slice[axis]);
      used_.push_back(false);
    }
    slices_ = {setup.inputs[0], axis, sizes};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = slices_.Cut(emitter, ports.layout, ports.inputs[0], used_);
    ports.outputs.resize(traits_.outputs.size());
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    std::vector<Tensor> slices = gradients.of_outputs;
    slices.resize(used_.size());
    gradients.of_inputs[0] = slices_.Join(emitter, ports.layout, slices);
  }

 private:
  Slices slices_;
  std::vector<bool> used_;
};

}  // namespace

std::unique_ptr<Layer> MakeConcatenate(const LayerSetup& setup) {
  return std::make_unique<ConcatenateLayer>(setup);
}

std::unique_ptr<Layer> MakeSlice(const LayerSetup& setup) {
  return std::make_unique<SliceLayer>(setup);
}

}  // namespace singa
