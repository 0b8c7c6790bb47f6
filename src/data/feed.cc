#include "data/feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/prefetcher.h"
#include "data/sample_order.h"
#include "data/store.h"

namespace singa {
namespace {

class StoreFeed : public Feed {
 public:
  StoreFeed(const Job& job, const LayerProto& layer, const Store& store,
            int64_t memory_limit)
      : job_(job),
        layer_(layer),
        batch_size_(store.batch_size()),
        data_(store.OpenData(memory_limit)),
        summary_(data_->summary()),
        sample_values_(CountValues(summary_.shape)),
        normalizer_(store.OpenNormalizer(summary_.shape)),
        order_(job.proto().seed(), summary_.samples, conf().shuffle(),
               conf().random_skip()),
        // Compute threads occupy every core, so one more pays only if it
        // spends its time waiting for a disk.
        prefetching_(conf().has_prefetching() ? conf().prefetching()
                                              : !summary_.in_memory) {}

  [[nodiscard]] int64_t batch_size() const override { return batch_size_; }
  [[nodiscard]] const Shape& sample_shape() const override {
    return summary_.shape;
  }
  [[nodiscard]] int64_t samples() const override { return summary_.samples; }
  [[nodiscard]] bool has_labels() const override {
    return summary_.labels.has_value();
  }

  [[nodiscard]] int64_t memory_bytes() const override {
    const int64_t row = sample_values_ + (has_labels() ? 1 : 0);
    const int64_t batch = batch_size_ * row * int64_t{sizeof(float)};
    return summary_.memory_bytes + normalizer_.memory_bytes() +
           (prefetching_ ? 2 : 1) * batch;
  }

  void CheckLabels(int64_t classes, std::string_view consumer) const override {
    if (!summary_.labels) {
      throw job_.Error(
          layer_, "store_conf",
          fmt::format("layer \"{}\" needs labels, but {} gives none; {}",
                      consumer, conf().path(0), HowToAddLabels()));
    }
    const LabelRange& range = *summary_.labels;
    const bool negative = range.least.label < 0;
    if (!negative && range.greatest.label < classes) return;
    const LabelRange::End& wrong = negative ? range.least : range.greatest;
    throw job_.Error(
        conf(), "path",
        fmt::format("{}: label {} is out of range, as layer \"{}\" has {} "
                    "classes; number them from 0 to {}{}",
                    wrong.place, wrong.label, consumer, classes, classes - 1,
                    negative ? "" : ", or give the net more outputs"));
  }

  Batch Read(int64_t position) override {
    return Fetch({.first = position, .file_order = false});
  }
  Batch ReadPass(int64_t index) override {
    return Fetch({.first = index * batch_size_, .file_order = true});
  }

 private:
  [[nodiscard]] const StoreProto& conf() const { return layer_.store_conf(); }

  [[nodiscard]] std::string_view HowToAddLabels() const {
    if (layer_.type() == kCSVInput)
      return "start each line with one and remove has_label: false";
    return conf().backend() == "idx" ? "name their file in `label_path`"
                                     : "set `label` in each record";
  }

  Batch Fetch(BatchRequest request) {
    if (prefetching_ && !prefetcher_) {
      // Started here, so that it inherits the caller's floating-point mode.
      prefetcher_ = std::make_unique<Prefetcher>(
          [this](BatchRequest next, BatchBuffer& into) { Fill(next, into); });
    }
    if (!prefetcher_ || !prefetcher_->Take(request, buffer_))
      Fill(request, buffer_);
    if (prefetcher_) {
      request.first += batch_size_;
      if (request.file_order && request.first >= samples()) request.first = 0;
      prefetcher_->Start(request);
    }
    return {.values = buffer_.values,
            .labels = buffer_.labels,
            .samples = buffer_.samples};
  }

  // Runs on either thread.
  void Fill(BatchRequest request, BatchBuffer& buffer) const {
    const bool labelled = summary_.labels.has_value();
    buffer.values.resize(batch_size_ * sample_values_);
    buffer.labels.resize(labelled ? batch_size_ : 0);
    buffer.samples = request.file_order
                         ? std::clamp(summary_.samples - request.first,
                                      int64_t{0}, batch_size_)
                         : batch_size_;
    const std::span<float> values = buffer.values;
    Sample next = buffer.samples > 0 ? Locate(request, 0, buffer) : Sample();
    for (int64_t row = 0; row < buffer.samples; ++row) {
      const Sample sample = next;
      if (row + 1 < buffer.samples) next = Locate(request, row + 1, buffer);
      const auto row_values =
          values.subspan(row * sample_values_, sample_values_);
      DecodeValues(sample.type, sample.values, row_values);
      normalizer_.Apply(row_values);
      if (labelled) buffer.labels[row] = sample.label;
    }
    std::fill(values.begin() + buffer.samples * sample_values_, values.end(),
              0.0F);
    if (labelled)
      std::fill(buffer.labels.begin() + buffer.samples, buffer.labels.end(), 0);
  }

  // Called a row early: a shuffled sample is not in the cache, and can be on
  // its way there while the row before it is converted.
  Sample Locate(BatchRequest request, int64_t row, BatchBuffer& buffer) const {
    constexpr int64_t kCacheLine = 64;
    constexpr int64_t kMostAhead = 1024;  // The CPU then follows by itself.
    const int64_t at = request.first + row;
    const Sample sample = data_->Get(
        request.file_order ? at : order_.RecordAt(at), buffer.scratch[row % 2]);
    const int64_t bytes =
        std::min(sample_values_ * ElementBytes(sample.type), kMostAhead);
    for (int64_t i = 0; i < bytes; i += kCacheLine)
      __builtin_prefetch(sample.values + i);
    return sample;
  }

  const Job& job_;
  const LayerProto& layer_;
  int64_t batch_size_;
  std::unique_ptr<DataSet> data_;
  const DataSummary& summary_;
  int64_t sample_values_;
  Normalizer normalizer_;
  SampleOrder order_;
  bool prefetching_;
  BatchBuffer buffer_;
  // Last, so that its thread ends before what it reads is destroyed.
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace

std::unique_ptr<Feed> Feed::Open(const Job& job, const LayerProto& layer,
                                 int64_t memory_limit) {
  return std::make_unique<StoreFeed>(job, layer, Store(job, layer),
                                     memory_limit);
}

bool IsFeedLayer(const LayerProto& layer) {
  return !layer.has_user_type() &&
         (layer.type() == kRecordInput || layer.type() == kCSVInput);
}

}  // namespace singa
