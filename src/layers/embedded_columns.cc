#include "layers/embedded_columns.h"

namespace singa {
namespace {

// Checkpoints keep names with a ':' for themselves.
std::string SuffixOfColumn(const std::string& name) {
  std::string suffix = "_embedding_";
  for (const char letter : name)
    suffix += letter == ':' ? "%3A" : std::string(1, letter);
  return suffix;
}

class EmbeddedColumnsLayer final : public Layer {
 public:
  EmbeddedColumnsLayer(const std::vector<EmbeddedColumn>& columns,
                       const Shape& source)
      : rows_(source[0]),
        source_width_(CountValues(source) / rows_),
        dense_width_(source_width_ - std::ssize(columns)),
        width_(dense_width_) {
    // Values start within 0.05 of 0, so that a code that is seldom or never
    // trained has next to no effect.
    constexpr int64_t kFanIn = 1200;
    for (const EmbeddedColumn& column : columns) {
      columns_.push_back({{column.codes, column.width}, width_});
      width_ += column.width;
      traits_.params.push_back({.shape = {column.codes, column.width},
                                .fan_in = kFanIn,
                                .feature_axis = 1,
                                .suffix = SuffixOfColumn(column.name)});
    }
    traits_.outputs = {{rows_, width_}};
    traits_.layout = LayerTraits::Wants::kPlain;
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor source = ports.inputs[0];
    const Tensor out = emitter.New(rows_ * width_);
    if (dense_width_ > 0) {
      emitter.Emit(CopyColumns{rows_, dense_width_, source, source_width_, 0,
                               out, width_, 0});
    }
    for (int64_t i = 0; i < std::ssize(columns_); ++i) {
      Column& column = columns_[i];
      const int64_t width = column.table.columns;
      column.codes = Cut(emitter, source, source_width_, dense_width_ + i, 1);
      const Tensor vectors = emitter.Compute(
          rows_ * width,
          Lookup{rows_, column.table, column.codes, ports.params[i]});
      emitter.Emit(CopyColumns{rows_, width, vectors, width, 0, out, width_,
                               column.first});
    }
    ports.outputs = {out};
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const Tensor dy = Cut(emitter, gradients.of_outputs[0], width_,
                            column.first, column.table.columns);
      gradients.of_params[i] = emitter.Compute(
          column.table.count(),
          LookupGradient{rows_, column.table, column.codes, dy});
    }
  }

 private:
  struct Column {
    TableShape table;
    int64_t first = 0;  // Where its vector starts in a row of the output.
    Tensor codes{};     // Set by Forward.
  };

  // `count` columns of x (rows, x_width), from `first` on.
  Tensor Cut(Emitter& emitter, Tensor x, int64_t x_width, int64_t first,
             int64_t count) const {
    return emitter.Compute(
        rows_ * count,
        CopyColumns{rows_, count, x, x_width, first, {}, count, 0});
  }

  int64_t rows_;
  int64_t source_width_, dense_width_, width_;
  std::vector<Column> columns_;
};

}  // namespace

std::unique_ptr<Layer> MakeEmbeddedColumns(
    const std::vector<EmbeddedColumn>& columns, const Shape& source) {
  return std::make_unique<EmbeddedColumnsLayer>(columns, source);
}

}  // namespace singa
