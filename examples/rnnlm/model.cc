// The layers with parameters. Each value has a row for each place t in the
// window. The loss skips the rows after the window, so they get no gradient.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "layers.h"
#include "rnnlm.pb.h"

namespace rnnlm {
namespace {

using singa::Dimensions;
using singa::LayerArrays;
using singa::LayerContext;
using singa::LayerDescription;
using singa::LayerGradients;
using singa::MetricTerms;
using Values = std::span<const float>;

template <typename T>
std::span<T> Row(std::span<T> matrix, int64_t row, int64_t width) {
  return matrix.subspan(row * width, width);
}

float Dot(Values a, Values b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F);
}

// `sum` may be empty, as is a gradient that nothing needs.
void AddScaled(float factor, Values values, std::span<float> sum) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * values[i];
}

bool HoldsWords(const Dimensions& shape) {
  return shape.size() == 2 && shape[0] > 1 && shape[1] == kWordColumns;
}

// The number of words to predict.
int64_t WindowLength(Values words) {
  int64_t rows = 1;
  while (rows < std::ssize(words) / kWordColumns &&
         words[rows * kWordColumns] != kNoWord)
    ++rows;
  return rows - 1;
}

// A job may name any layer as the source, so its numbers are checked here too.
Word WordAt(Values words, int64_t row, int vocab_size, int nclass) {
  const auto column = [&](int i) {
    const float number = words[row * kWordColumns + i];
    Require(number >= 0 && number <= kMostWords,
            "its source gives no words. End its srclayers with a kData layer.");
    return static_cast<int>(number);
  };
  const Word word{column(0), column(1), column(2), column(3)};
  CheckWord(word, vocab_size, nclass);
  return word;
}

// x[t] = E[word[t]]
class Embedding final : public singa::UserLayer {
 public:
  LayerDescription Setup(const LayerContext& context) override {
    Require(context.inputs.size() == 1 && HoldsWords(context.inputs[0]),
            "it needs one source. Name a kData layer in srclayers.");
    const EmbeddingProto& conf = context.conf.GetExtension(embedding_conf);
    width_ = CheckSize("[embedding_conf].word_dim", conf.word_dim());
    vocab_size_ = CheckSize("[embedding_conf].vocab_size", conf.vocab_size());
    return {.output = {context.inputs[0][0] - 1, width_},
            .params = {{vocab_size_, width_}}};
  }

  void Forward(const LayerArrays& arrays, std::span<float> output,
               std::span<MetricTerms> /*metrics*/) override {
    const int64_t length = WindowLength(arrays.inputs[0]);
    for (int64_t t = 0; t < length; ++t)
      AddScaled(1, Row(arrays.params[0], IndexAt(arrays, t), width_),
                Row(output, t, width_));
  }

  // A word that comes twice gets the sum of both gradients.
  void Backward(const LayerArrays& arrays, Values /*output*/,
                const LayerGradients& gradients) override {
    const int64_t length = WindowLength(arrays.inputs[0]);
    for (int64_t t = 0; t < length; ++t)
      AddScaled(1, Row(gradients.output, t, width_),
                Row(gradients.params[0], IndexAt(arrays, t), width_));
  }

 private:
  [[nodiscard]] int IndexAt(const LayerArrays& arrays, int64_t t) const {
    return WordAt(arrays.inputs[0], t, vocab_size_, kMostWords).index;
  }

  int width_ = 0;
  int vocab_size_ = 0;
};

// h[t] = sigmoid(h[t - 1] W + x[t]), and h[0] = sigmoid(x[0]).
class Hidden final : public singa::UserLayer {
 public:
  LayerDescription Setup(const LayerContext& context) override {
    Require(context.inputs.size() == 1 && context.inputs[0].size() == 2,
            "it needs one source. Name a kEmbedding layer in srclayers.");
    rows_ = context.inputs[0][0];
    width_ = context.inputs[0][1];
    return {.output = context.inputs[0], .params = {{width_, width_}}};
  }

  void Forward(const LayerArrays& arrays, std::span<float> output,
               std::span<MetricTerms> /*metrics*/) override {
    AddScaled(1, arrays.inputs[0], output);
    for (int64_t t = 0; t < rows_; ++t) {
      const std::span<float> state = Row(output, t, width_);
      for (int64_t i = 0; t > 0 && i < width_; ++i)
        AddScaled(Row(output, t - 1, width_)[i],
                  Row(arrays.params[0], i, width_), state);
      for (float& value : state) value = 1 / (1 + std::exp(-value));
    }
  }

  void Backward(const LayerArrays& arrays, Values output,
                const LayerGradients& gradients) override {
    // Row t is the gradient of h[t], and then of the sum that it comes from.
    errors_.assign(gradients.output.begin(), gradients.output.end());
    const std::span<float> errors = errors_;
    for (int64_t t = rows_ - 1; t >= 0; --t) {
      const std::span<float> error = Row(errors, t, width_);
      const Values state = Row(output, t, width_);
      for (int64_t i = 0; i < width_; ++i)
        error[i] *= state[i] * (1 - state[i]);
      for (int64_t i = 0; t > 0 && i < width_; ++i) {
        Row(errors, t - 1, width_)[i] +=
            Dot(Row(arrays.params[0], i, width_), error);
        AddScaled(Row(output, t - 1, width_)[i], error,
                  Row(gradients.params[0], i, width_));
      }
    }
    AddScaled(1, errors, gradients.inputs[0]);
  }

 private:
  int64_t rows_ = 0;
  int64_t width_ = 0;
  std::vector<float> errors_;
};

// A softmax over the dot products of a state with some rows of a matrix.
class PartialSoftmax {
 public:
  // Takes the softmax over the rows from `first` to below `end`. Returns -ln
  // P(`right`).
  double Forward(Values state, Values matrix, int first, int end, int right) {
    first_ = first;
    logit_gradients_.clear();
    for (int row = first; row < end; ++row)
      logit_gradients_.push_back(
          Dot(Row(matrix, row, std::ssize(state)), state));
    const float largest =
        *std::max_element(logit_gradients_.begin(), logit_gradients_.end());
    const float logit = logit_gradients_[right - first] - largest;
    float total = 0;
    for (float& entry : logit_gradients_) {
      entry = std::exp(entry - largest);
      total += entry;
    }
    for (float& entry : logit_gradients_) entry /= total;
    logit_gradients_[right - first] -= 1;
    return std::log(total) - logit;
  }

  // Adds to the gradients of `state` and `matrix`.
  void Backward(Values state, Values matrix, std::span<float> of_state,
                std::span<float> of_matrix) const {
    const int64_t width = std::ssize(state);
    int64_t row = first_;
    for (const float entry : logit_gradients_) {
      AddScaled(entry, Row(matrix, row, width), of_state);
      AddScaled(entry, state, Row(of_matrix, row++, width));
    }
  }

 private:
  int first_ = 0;
  std::vector<float> logit_gradients_;  // The loss's gradient for each logit.
};

// P(word[t + 1]) = P(its class | h[t]) P(the word | its class, h[t]). The layer
// reports means over words, and its gradient is that of their sum.
class Loss final : public singa::UserLayer {
 public:
  LayerDescription Setup(const LayerContext& context) override {
    const std::vector<Dimensions>& inputs = context.inputs;
    Require(inputs.size() == 2 && inputs[0].size() == 2 &&
                HoldsWords(inputs[1]) && inputs[0][0] + 1 == inputs[1][0],
            "it needs two sources. Name a kHidden layer in srclayers, and then "
            "the kData layer.");
    const LossProto& conf = context.conf.GetExtension(loss_conf);
    vocab_size_ = CheckSize("[loss_conf].vocab_size", conf.vocab_size());
    nclass_ = CheckSize("[loss_conf].nclass", conf.nclass());
    width_ = inputs[0][1];
    return {.params = {{vocab_size_, width_}, {nclass_, width_}},
            .metrics = {{"loss"},
                        {"ppl", [](double loss) { return std::exp(loss); }}},
            .is_loss = true};
  }

  void Forward(const LayerArrays& arrays, std::span<float> /*output*/,
               std::span<MetricTerms> metrics) override {
    const int64_t length = WindowLength(arrays.inputs[1]);
    words_.resize(length);
    classes_.resize(length);
    double sum = 0;
    for (int64_t t = 0; t < length; ++t) {
      const Values state = Row(arrays.inputs[0], t, width_);
      const Word next = WordAt(arrays.inputs[1], t + 1, vocab_size_, nclass_);
      sum += words_[t].Forward(state, arrays.params[0], next.class_start,
                               next.class_end, next.index);
      sum += classes_[t].Forward(state, arrays.params[1], 0, nclass_,
                                 next.class_index);
    }
    metrics[0] = metrics[1] = {sum, length};
  }

  void Backward(const LayerArrays& arrays, Values /*output*/,
                const LayerGradients& gradients) override {
    const int64_t length = WindowLength(arrays.inputs[1]);
    for (int64_t t = 0; t < length; ++t) {
      const Values state = Row(arrays.inputs[0], t, width_);
      std::span<float> of_state = gradients.inputs[0];
      if (!of_state.empty()) of_state = Row(of_state, t, width_);
      words_[t].Backward(state, arrays.params[0], of_state,
                         gradients.params[0]);
      classes_[t].Backward(state, arrays.params[1], of_state,
                           gradients.params[1]);
    }
  }

 private:
  int vocab_size_ = 0;
  int nclass_ = 0;
  int64_t width_ = 0;
  std::vector<PartialSoftmax> words_, classes_;  // By t.
};

}  // namespace

std::unique_ptr<singa::UserLayer> MakeEmbedding() {
  return std::make_unique<Embedding>();
}

std::unique_ptr<singa::UserLayer> MakeHidden() {
  return std::make_unique<Hidden>();
}

std::unique_ptr<singa::UserLayer> MakeLoss() {
  return std::make_unique<Loss>();
}

}  // namespace rnnlm
