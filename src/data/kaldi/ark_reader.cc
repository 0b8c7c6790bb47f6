#include "data/kaldi/ark_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace singa {
namespace {

constexpr int64_t kLabelBytes = sizeof(int32_t);

InputError Duplicate(const ArkFile& file, std::string_view earlier_path) {
  return file.Error(fmt::format(
      "the key has already occurred in {}; remove one of the two utterances, "
      "or give it another key",
      earlier_path));
}

}  // namespace

// Each frame is stored once. A sample is a run of them, so only one that
// reaches past an utterance's edge needs to be put together.
class ArkReader::SplicedFrames : public DataSet {
 public:
  explicit SplicedFrames(ArkReader&& reader)
      : DataSet(std::move(reader.summary_)),
        left_(reader.options_.left_context),
        right_(reader.options_.right_context),
        frame_bytes_(reader.dimension_ * int64_t{sizeof(float)}),
        utterances_(std::move(reader.utterances_)),
        stores_(std::move(reader.stores_)),
        labels_(std::move(reader.labels_)) {}

  Sample Get(int64_t index, std::vector<std::byte>& scratch) const override {
    const Utterance& utterance = *std::prev(std::partition_point(
        utterances_.begin(), utterances_.end(),
        [=](const Utterance& each) { return each.first_sample <= index; }));
    const int64_t frame = index - utterance.first_sample;
    const int64_t before = std::min(left_, frame);
    const int64_t after = std::min(right_, utterance.frames - 1 - frame);
    std::span<const std::byte> run = stores_[utterance.store].View(
        utterance.offset + (frame - before) * frame_bytes_,
        (before + 1 + after) * frame_bytes_, scratch);
    if (before < left_ || after < right_) {
      if (run.data() != scratch.data()) scratch.assign(run.begin(), run.end());
      RepeatEdges(left_ - before, right_ - after, scratch);
      run = scratch;
    }
    return {.type = Element::kFloat,
            .values = run.data(),
            .label = summary().labels ? labels_.ValueAt<int32_t>(
                                            utterance.first_label + frame)
                                      : 0};
  }

 private:
  void RepeatEdges(int64_t front, int64_t back,
                   std::vector<std::byte>& frames) const {
    const int64_t held = std::ssize(frames) / frame_bytes_;
    frames.resize((front + held + back) * frame_bytes_);
    const auto at = [&](int64_t i) { return &frames[i * frame_bytes_]; };
    std::memmove(at(front), at(0), held * frame_bytes_);
    for (int64_t i = 0; i < front; ++i)
      std::memcpy(at(i), at(front), frame_bytes_);
    const int64_t last = front + held - 1;
    for (int64_t i = 1; i <= back; ++i)
      std::memcpy(at(last + i), at(last), frame_bytes_);
  }

  int64_t left_;
  int64_t right_;
  int64_t frame_bytes_;
  std::vector<Utterance> utterances_;
  std::vector<ByteStore> stores_;
  ByteStore labels_;
};

ArkReader::ArkReader(Options options)
    : options_(std::move(options)), labels_(options_.memory_limit) {
  stores_.emplace_back(options_.memory_limit);
}

void ArkReader::AddAlignments(const std::string& path) {
  ArkFile file(path);
  label_paths_.push_back(path);
  while (file.NextUtterance()) {
    const std::vector<int32_t> labels = ReadAlignment(file);
    const auto [entry, is_new] = alignments_.try_emplace(
        file.key(), Alignment{.file = label_paths_.size() - 1,
                              .first_label = labels_.size() / kLabelBytes,
                              .frames = std::ssize(labels)});
    if (!is_new) throw Duplicate(file, label_paths_[entry->second.file]);
    labels_.Append(std::as_bytes(std::span(labels)));
  }
}

void ArkReader::AddFeatures(const std::string& path) {
  ArkFile file(path);
  if (paths_.empty()) labels_.Finish();
  paths_.push_back(path);
  const size_t earlier_utterances = utterances_.size();
  bool read_in_place = false;
  while (file.NextUtterance()) {
    const FeatureMatrix matrix = ReadFeatureMatrix(file);
    const auto [entry, is_new] =
        file_of_key_.try_emplace(file.key(), paths_.size() - 1);
    if (!is_new) throw Duplicate(file, paths_[entry->second]);
    if (matrix.frames > 0) CheckDimension(file, matrix.dimension);
    const int64_t first_label = MatchAlignment(file, matrix.frames);
    if (matrix.frames == 0) continue;

    const bool in_place = matrix.offset && !file.stream().gzipped();
    ByteStore& decoded = stores_.front();
    utterances_.push_back(
        {.first_sample = summary_.samples,
         .frames = matrix.frames,
         .first_label = first_label,
         .store = in_place ? stores_.size() : 0,
         .offset = in_place ? *matrix.offset : decoded.size()});
    if (!in_place) decoded.Append(std::as_bytes(std::span(matrix.values)));
    read_in_place = read_in_place || in_place;
    summary_.samples += matrix.frames;
    summary_.group_ends.push_back(summary_.samples);
  }
  if (utterances_.size() == earlier_utterances) {
    throw InputError(fmt::format(
        "{} has no frames; write the features again, or remove this `path`",
        path));
  }
  summary_.file_ends.push_back(summary_.samples);
  if (read_in_place) {
    stores_.push_back(ByteStore::Load(
        file.stream(), options_.memory_limit / options_.feature_files));
  }
}

std::unique_ptr<DataSet> ArkReader::Finish() && {
  stores_.front().Finish();
  utterances_.shrink_to_fit();
  summary_.memory_bytes = labels_.memory_bytes() +
                          std::ssize(utterances_) * int64_t{sizeof(Utterance)};
  summary_.in_memory = labels_.in_memory();
  for (const ByteStore& store : stores_) {
    summary_.memory_bytes += store.memory_bytes();
    summary_.in_memory = summary_.in_memory && store.in_memory();
  }
  return std::make_unique<SplicedFrames>(std::move(*this));
}

void ArkReader::CheckDimension(const ArkFile& file, int64_t dimension) {
  if (dimension == dimension_) return;
  if (dimension_ != 0) {
    throw file.Error(fmt::format(
        "its frames have {} values, but those of {} have {}; compute all "
        "features with the same options",
        dimension, first_place_, dimension_));
  }
  dimension_ = dimension;
  first_place_ = UtterancePlace(paths_.back(), file.key());
  const int64_t window = options_.left_context + 1 + options_.right_context;
  const int64_t values = window * dimension;
  summary_.shape = options_.shape.empty() ? Shape{values} : options_.shape;
  if (CountValues(summary_.shape) == values) return;
  throw file.Error(fmt::format(
      "with left_context {} and right_context {}, a sample has {} x {} = {} "
      "values, but shape {} needs {}; remove `shape`, or correct it or the "
      "context",
      options_.left_context, options_.right_context, window, dimension, values,
      ShapeText(options_.shape), CountValues(options_.shape)));
}

int64_t ArkReader::MatchAlignment(const ArkFile& file, int64_t frames) {
  if (label_paths_.empty()) return 0;
  const auto found = alignments_.find(file.key());
  if (found == alignments_.end()) {
    if (frames == 0) return 0;
    throw file.Error(fmt::format(
        "it has no alignment in {}{}; add the `label_path` that has it, or "
        "leave the utterance out with subset-feats",
        label_paths_.front(),
        label_paths_.size() > 1 ? " or any other `label_path`" : ""));
  }
  const Alignment& alignment = found->second;
  const std::string& path = label_paths_[alignment.file];
  if (alignment.frames != frames) {
    throw file.Error(fmt::format(
        "it has {} frames, but its alignment in {} has {}; align these very "
        "features, without frame subsampling",
        frames, path, alignment.frames));
  }
  // The label range is taken only now, as an alignment that no features use may
  // hold any label.
  std::vector<std::byte> scratch;
  const std::span<const std::byte> bytes = labels_.View(
      alignment.first_label * kLabelBytes, frames * kLabelBytes, scratch);
  LabelTracker tracker;
  for (int64_t frame = 0; frame < frames; ++frame) {
    int32_t label = 0;
    std::memcpy(&label, &bytes[frame * kLabelBytes], kLabelBytes);
    tracker.Add(label, frame + 1);
  }
  if (const auto range =
          tracker.Range(UtterancePlace(path, file.key()), "frame")) {
    summary_.labels =
        summary_.labels ? Merge(*summary_.labels, *range) : *range;
  }
  return alignment.first_label;
}

}  // namespace singa
