#include "data/loader/data_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/topology.h"
#include "data/dataset/cell.h"
#include "data/dataset/class_list.h"
#include "data/dataset/statistics.h"
#include "data/loader/photo_batches.h"
#include "data/loader/prefetcher.h"
#include "data/loader/raw_batches.h"
#include "data/loader/sample_order.h"
#include "data/loader/sample_source.h"
#include "data/loader/text_loader.h"
#include "data/table/date_text.h"
#include "data/text/token_rows.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class SampleLoader : public DataLoader {
 public:
  // `trained` is the input layer if its batches are trained on.
  SampleLoader(const Job& job, std::shared_ptr<const SampleSource> source,
               Subset subset, bool shuffle, const BatchPart& part,
               int batches_apart, const LayerProto* trained = nullptr)
      : job_(job),
        source_(std::move(source)),
        summary_(source_->data->summary()),
        subset_(std::move(subset)),
        order_(job.proto().seed(), subset_.size(), shuffle,
               source_->random_skip),
        part_(part),
        batches_apart_(batches_apart),
        sample_values_(CountValues(summary_.shape)),
        trained_(trained) {
    if (summary_.has_files) photos_.emplace(job, *source_, trained);
    ChoosePrefetching();
  }

  [[nodiscard]] std::unique_ptr<DataLoader> Part(
      const BatchPart& part, int batches_apart) const override {
    auto loader = std::make_unique<SampleLoader>(job_, source_, subset_,
                                                 order_.shuffles(), part,
                                                 batches_apart, trained_);
    loader->is_part_ = true;
    return loader;
  }

  [[nodiscard]] std::unique_ptr<DataLoader> HeldOut() const override {
    const Subset held = source_->kept.Rest();
    if (held.size() == 0) return nullptr;
    auto loader = std::make_unique<SampleLoader>(job_, source_, held,
                                                 source_->shuffle, part_, 1);
    loader->is_part_ = true;
    return loader;
  }

  [[nodiscard]] std::string HoldOutText() const override {
    const HoldOutRule& rule = source_->metadata.recipe.hold_out;
    if (!rule.group_column.empty())
      return ", in groups by " + QuoteText(rule.group_column);
    const Subset held = source_->kept.Rest();
    if (summary_.split_keys.empty() || held.size() == 0) return "";
    double first = INFINITY;
    for (int64_t i = 0; i < held.size(); ++i)
      first = std::min(first, summary_.split_keys[held.RecordAt(i)]);
    return fmt::format(
        ", by {} from {} on", QuoteText(rule.time_column),
        summary_.splits_by_date ? DateText(first) : NumberText(first));
  }

  [[nodiscard]] bool IsSortedByClass() const override {
    return !source_->metadata.from_version_1 && samples() > batch_size() &&
           singa::IsSortedByClass(*source_->data);
  }
  void Shuffle() override {
    order_ = {job_.proto().seed(), subset_.size(), true, source_->random_skip};
    ChoosePrefetching();
  }

  [[nodiscard]] const InputMetadata* metadata() const override {
    return &source_->metadata;
  }
  [[nodiscard]] const DataNotes* notes() const override {
    return &source_->notes;
  }

  [[nodiscard]] int64_t batch_size() const override { return part_.whole; }
  [[nodiscard]] const Shape& sample_shape() const override {
    return summary_.shape;
  }
  [[nodiscard]] int64_t samples() const override { return subset_.size(); }
  [[nodiscard]] bool has_labels() const override {
    return source_->gives_labels && (summary_.labels || predicts_next());
  }
  [[nodiscard]] int64_t targets() const override {
    return source_->gives_labels ? summary_.targets : 0;
  }

  [[nodiscard]] Shape mask_shape() const override {
    if (summary_.text) return predicts_next() ? summary_.shape : Shape();
    return has_labels() ? source_->metadata.MaskShape() : Shape();
  }
  [[nodiscard]] bool is_padded() const override {
    return summary_.text && summary_.text->is_padded;
  }
  [[nodiscard]] int64_t vocabulary() const override {
    return summary_.text ? summary_.text->vocabulary : 0;
  }
  [[nodiscard]] bool mixes_labels() const override {
    return has_labels() && photos_ && photos_->mixes();
  }

  [[nodiscard]] int64_t memory_bytes() const override {
    const int64_t row = sample_values_ + row_labels() + targets();
    const int64_t batch = part_.rows * row * int64_t{sizeof(float)};
    const int64_t shared =
        summary_.memory_bytes + source_->scaling.memory_bytes();
    const bool may_be_kept =
        trained_ != nullptr && !summary_.text && uses_gpus();
    return (is_part_ ? 0 : shared) + (prefetching_ ? 2 : 1) * batch +
           (may_be_kept ? RawBatches::MemoryBytes(summary_.samples) : 0);
  }

  void CheckLabels(int64_t classes, std::string_view consumer) const override {
    if (predicts_next()) return CheckTokens(classes, consumer);
    if (targets() > 0) {
      throw job_.Error(
          *source_->conf, "label_type",
          fmt::format("layer \"{}\" needs classes, but {} gives real-valued "
                      "targets; use kEuclideanLoss for those, or kSigmoidLoss "
                      "if they are yes or no, or change `label_type`",
                      consumer, source_->paths.front()));
    }
    if (!has_labels()) {
      throw job_.Error(
          *source_->conf, "",
          fmt::format("layer \"{}\" needs labels, but {} gives none; {}",
                      consumer, source_->paths.front(),
                      source_->how_to_add_labels));
    }
    const LabelRange& range = *summary_.labels;
    const bool negative = range.least.label < 0;
    if (!negative && range.greatest.label < classes) return;
    const std::vector<std::string>& names = source_->metadata.class_names;
    if (!negative && !names.empty()) {
      throw job_.Error(
          *source_->conf, "path",
          fmt::format(
              "{} has {} classes ({}), but layer \"{}\" has {}; give "
              "the net an output for each, as num_output: -1 does{}",
              source_->paths.front(), names.size(), NamesText(names), consumer,
              classes,
              classes == 1
                  ? ". A kSigmoidLoss needs no kAccuracy, as it reports its own"
                  : ""));
    }
    const LabelRange::End& wrong = negative ? range.least : range.greatest;
    throw job_.Error(
        *source_->conf, "path",
        fmt::format("{}: label {} is out of range, as layer \"{}\" has {} "
                    "classes; number them from 0 to {}{}",
                    wrong.place, wrong.label, consumer, classes, classes - 1,
                    !negative ? source_->how_to_fit_labels
                    : summary_.columns.count > 0 || summary_.text
                        ? ", or write label_type: kClassName"
                        : ""));
  }

  void CheckIndices(int64_t limit, std::string_view consumer) const override {
    if (summary_.text) return CheckTokens(limit, consumer);
    const auto is_index = [limit](float value) {
      const std::optional<int32_t> whole = AsLabel(value);
      return whole && *whole >= 0 && *whole < limit;
    };
    std::vector<std::byte> scratch;
    std::vector<float> values(sample_values_);
    for (int64_t index = 0; index < summary_.samples; ++index) {
      const Sample sample = source_->data->Get(index, scratch);
      DecodeValues(sample.type, sample.values, values);
      source_->scaling.Apply(values);
      const auto wrong =
          std::find_if_not(values.begin(), values.end(), is_index);
      if (wrong == values.end()) continue;
      throw job_.Error(
          *source_->conf, "path",
          fmt::format(
              "{}: value {} is {}, but layer \"{}\" takes whole numbers "
              "from 0 to {}; correct the data, remove any mean and "
              "std, or raise that layer's vocab_size",
              source_->PlaceOf(index), wrong - values.begin() + 1, *wrong,
              consumer, limit - 1));
    }
  }

  [[nodiscard]] std::optional<RawForm> raw_form() const override {
    if (summary_.text || part_.rows == 0) return std::nullopt;
    RawForm form{.rows = part_.rows,
                 .shape = {1, 1, sample_values_},
                 .are_bytes = source_->data->HasBytes(),
                 // Slots are counted in int32.
                 .repeating = samples() < INT32_MAX / 2 ? samples() : 0,
                 .scaling = &source_->scaling};
    if (photos_) photos_->Describe(form);
    return form;
  }
  void GiveRaw(bool keeps_set) override {
    prefetcher_.reset();
    raw_.emplace(job_, *source_, photos_ ? &*photos_ : nullptr,
                 raw_form().value(), keeps_set);
  }

  Batch Read(int64_t position) override {
    return Fetch({.first = position, .file_order = false});
  }
  Batch ReadPass(int64_t index) override {
    return Fetch({.first = index * part_.whole, .file_order = true});
  }

 private:
  [[nodiscard]] bool uses_gpus() const {
    return UsesGpus(job_.proto(), job_.proto().gpu_size());
  }
  [[nodiscard]] bool predicts_next() const {
    return summary_.text && summary_.text->predicts_next;
  }

  // A tokenizer may have tokens that the net lacks, if the text lacks them too.
  void CheckTokens(int64_t limit, std::string_view consumer) const {
    const int32_t greatest = summary_.tokens->counts().greatest;
    if (greatest < limit) return;
    throw job_.Error(
        *source_->conf, "path",
        fmt::format("{} has token {} of the {} of the tokenizer \"{}\", but "
                    "layer \"{}\" has only {}; give a transformer head: true, "
                    "leave vocab_size unwritten and num_output at -1, or name "
                    "the model's own tokenizer in text_conf",
                    source_->paths.front(), greatest, vocabulary(),
                    summary_.text.value().tokenizer, consumer, limit));
  }

  [[nodiscard]] int64_t row_labels() const {
    if (!has_labels()) return 0;
    return mixes_labels() ? 3 : CountValues(mask_shape());
  }

  // Compute threads occupy every core, so a prefetching thread pays only if it
  // waits for a disk, which small batches in order do not, or if all of them
  // would wait long for a batch.
  [[nodiscard]] bool PaysToPrefetch() const {
    constexpr int64_t kSmallBatchValues = 4096;
    constexpr int64_t kLargeBatchValues = 1 << 17;
    const int64_t values = part_.rows * sample_values_;
    return summary_.in_memory ? values > kLargeBatchValues
                              : order_.shuffles() || values > kSmallBatchValues;
  }

  void ChoosePrefetching() {
    prefetching_ =
        source_->prefetching.value_or(PaysToPrefetch() || uses_gpus());
  }

  Batch Fetch(BatchRequest request) {
    if (prefetching_ && !prefetcher_) {
      // The thread starts here, so that it inherits the caller's floating-point
      // mode.
      prefetcher_ = std::make_unique<Prefetcher>(
          [this](BatchRequest next, BatchBuffer& into) { Fill(next, into); });
    }
    if (!prefetcher_ || !prefetcher_->Take(request, buffer_))
      Fill(request, buffer_);
    if (raw_) raw_->Deliver(buffer_.raw);
    if (prefetcher_) {
      request.first += part_.whole * (request.file_order ? 1 : batches_apart_);
      if (request.file_order && request.first >= samples()) request.first = 0;
      prefetcher_->Start(request);
    }
    return {.values = buffer_.values,
            .labels = buffer_.labels,
            .samples = buffer_.samples,
            .targets = buffer_.targets,
            .tokens = buffer_.tokens,
            .raw = raw_ ? &buffer_.raw : nullptr};
  }

  // Fills one batch, on the calling or the prefetching thread.
  void Fill(BatchRequest request, BatchBuffer& buffer) {
    buffer.values.resize(raw_ ? 0 : part_.rows * sample_values_);
    buffer.labels.assign(part_.rows * row_labels(),
                         mask_shape().empty() ? 0 : -1);
    buffer.targets.assign(part_.rows * targets(), 0);
    buffer.samples = request.file_order
                         ? part_.RowsAmong(samples() - request.first)
                         : part_.rows;
    const auto record_at = [&](int64_t place) {
      return RecordAt(request, place);
    };
    if (raw_) return raw_->Fill(part_, request.first, record_at, buffer);
    std::fill(buffer.values.begin() + buffer.samples * sample_values_,
              buffer.values.end(), 0.0F);
    if (summary_.text) FillFromText(request, buffer);
    if (!photos_) return FillFromValues(request, buffer);
    photos_->Fill(part_, request.first, record_at, buffer);
  }

  [[nodiscard]] int64_t RecordAt(BatchRequest request, int64_t place) const {
    const int64_t at = request.first + place;
    return subset_.RecordAt(request.file_order ? at : order_.RecordAt(at));
  }

  // Counts the tokens, and fills in any next ones.
  void FillFromText(BatchRequest request, BatchBuffer& buffer) const {
    const TokenRows& tokens = *summary_.tokens;
    buffer.tokens = 0;
    for (int64_t place = 0; !request.file_order && place < part_.whole; ++place)
      buffer.tokens += tokens.LengthOf(RecordAt(request, place));
    for (int64_t row = 0; predicts_next() && row < buffer.samples; ++row) {
      tokens.ReadNextTokens(RecordAt(request, part_.PlaceOf(row)),
                            std::span(buffer.labels)
                                .subspan(row * sample_values_, sample_values_));
    }
  }

  void FillFromValues(BatchRequest request, BatchBuffer& buffer) const {
    const bool labelled = has_labels() && !predicts_next();
    const std::span<float> values = buffer.values;
    Sample next = buffer.samples > 0 ? Locate(request, 0, buffer) : Sample();
    for (int64_t row = 0; row < buffer.samples; ++row) {
      const Sample sample = next;
      if (row + 1 < buffer.samples) next = Locate(request, row + 1, buffer);
      const auto row_values =
          values.subspan(row * sample_values_, sample_values_);
      DecodeValues(sample.type, sample.values, row_values);
      source_->scaling.Apply(row_values);
      if (labelled) buffer.labels[row] = sample.label;
    }
  }

  // Finds the sample of `row`. Called a row early: a shuffled sample is not in
  // the cache, and can be on its way there while the row before it is
  // converted. Fills in any targets.
  Sample Locate(BatchRequest request, int64_t row, BatchBuffer& buffer) const {
    constexpr int64_t kCacheLine = 64;
    constexpr int64_t kMostAhead = 1024;  // The CPU then follows by itself.
    const int64_t record = RecordAt(request, part_.PlaceOf(row));
    if (const int64_t count = targets(); count > 0)
      source_->ReadTargets(
          record, std::span(buffer.targets).subspan(row * count, count));
    const Sample sample = source_->data->Get(record, buffer.scratch[row % 2]);
    const int64_t bytes =
        std::min(sample_values_ * ElementBytes(sample.type), kMostAhead);
    for (int64_t i = 0; i < bytes; i += kCacheLine)
      __builtin_prefetch(sample.values + i);
    return sample;
  }

  const Job& job_;
  std::shared_ptr<const SampleSource> source_;
  const DataSummary& summary_;
  Subset subset_;
  SampleOrder order_;
  BatchPart part_;
  int batches_apart_;
  int64_t sample_values_;
  const LayerProto* trained_;
  std::optional<PhotoBatches> photos_;  // Set if the samples are image files.
  std::optional<RawBatches> raw_;
  bool prefetching_ = false;
  bool is_part_ = false;
  BatchBuffer buffer_;
  // Declared last, so that its thread ends before what it reads is destroyed.
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace

std::unique_ptr<DataLoader> DataLoader::Open(const Job& job,
                                             const LayerProto& layer,
                                             const LoaderRequest& request) {
  if (layer.type() == kCharRNN) {
    if (request.path.empty()) return OpenTextLoader(job, layer, request);
    throw job.Error(layer, "type",
                    fmt::format("a kCharRNN layer cannot read {} in place of "
                                "its own text; change its `path` instead",
                                request.path));
  }
  const auto source = std::make_shared<const SampleSource>(
      SampleSource::Open(job, layer, request));
  const BatchPart whole = BatchPart::Of(source->batch_size, 0, 1);
  return std::make_unique<SampleLoader>(job, source, source->kept,
                                        source->shuffle, whole, 1,
                                        request.trains ? &layer : nullptr);
}

bool IsLoaderLayer(const LayerProto& layer) {
  const LayerType type = layer.type();
  return !layer.has_user_type() &&
         (type == kRecordInput || type == kCSVInput || type == kShardData ||
          type == kLMDBData || type == kCharRNN || type == kTextInput);
}

}  // namespace singa
