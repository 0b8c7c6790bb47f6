#include "data/records/sample_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <system_error>
#include <utility>

#include "base/input_file.h"
#include "data/records/kvfile.h"
#include "data/records/output_path.h"
#include "proto/common.pb.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

bool WritesKvfile(const Job& job, const LayerProto& layer) {
  const StoreProto& conf = layer.store_conf();
  const bool records = layer.type() == kRecordOutput;
  if (!conf.has_backend()) return records;
  if (conf.backend() == "kvfile") return true;
  if (conf.backend() == "textfile" && !records) return false;
  throw job.Error(
      conf, "backend",
      fmt::format("layer \"{}\" cannot write backend \"{}\"; use {}",
                  layer.name(), conf.backend(),
                  records ? R"("kvfile", or type: kCSVOutput for text)"
                          : R"("textfile" or "kvfile")"));
}

// The size of a text without a last line that has no end.
int64_t WholeLineBytes(const InputFile& file) {
  constexpr int64_t kChunkBytes = 4096;
  std::string chunk;
  for (int64_t start = file.size(); start > 0;) {
    chunk.resize(std::min(start, kChunkBytes));
    start -= std::ssize(chunk);
    file.ReadAt(start, std::as_writable_bytes(std::span(chunk)));
    if (const size_t end = chunk.rfind('\n'); end != std::string::npos)
      return start + static_cast<int64_t>(end) + 1;
  }
  return 0;
}

void FormatRecord(std::span<const float> values, std::optional<int32_t> label,
                  std::string& sample) {
  RecordProto record;
  if (label) record.set_label(*label);
  record.mutable_data()->Add(values.begin(), values.end());
  record.SerializeToString(&sample);
}

void FormatLine(std::span<const float> values, std::optional<int32_t> label,
                std::string& sample) {
  sample.clear();
  if (label) fmt::format_to(std::back_inserter(sample), "{},", *label);
  fmt::format_to(std::back_inserter(sample), "{:f}", fmt::join(values, ","));
}

}  // namespace

SampleWriter::SampleWriter(const Job& job, const LayerProto& layer,
                           bool resumed)
    : path_(CheckedOutputPath(job, layer)),
      records_(layer.type() == kRecordOutput),
      kvfile_(WritesKvfile(job, layer)),
      resumed_(resumed) {
  for (int number = 2; OutputFile::IsClaimed(path_); ++number)
    path_ = fmt::format("{}.{}", layer.store_conf().path(0), number);
}

void SampleWriter::Rewind(int64_t bytes) {
  std::error_code missing;
  const uintmax_t size = std::filesystem::file_size(path_, missing);
  if (file_) return;
  if (!missing && std::cmp_less(bytes, size))
    static_cast<void>(OutputFile(path_, bytes));
  Open();
}

void SampleWriter::Write(std::span<const float> values, int64_t width,
                         std::span<const int32_t> labels) {
  if (!file_) Open();
  const int64_t rows = std::ssize(values) / width;
  batch_.clear();
  for (int64_t row = 0; row < rows; ++row) {
    (records_ ? FormatRecord : FormatLine)(
        values.subspan(row * width, width),
        labels.empty() ? std::nullopt : std::optional(labels[row]), sample_);
    if (kvfile_) {
      AppendKvEntry(std::to_string(samples_ + row), sample_, batch_);
    } else {
      batch_.append(sample_).push_back('\n');
    }
  }
  file_->Append(batch_);
  samples_ += rows;
}

void SampleWriter::Open() {
  // The workspace may not be there yet. If this fails, so does opening.
  std::error_code ignored;
  std::filesystem::create_directories(
      std::filesystem::path(path_).parent_path(), ignored);
  int64_t kept = 0;
  if (resumed_ && std::filesystem::exists(path_, ignored)) {
    // A run that was killed may have left part of a sample.
    const InputFile earlier(path_);
    if (kvfile_) {
      const KvExtent whole = WholeKvEntries(earlier);
      samples_ = whole.entries;
      kept = whole.bytes;
    } else {
      kept = WholeLineBytes(earlier);
    }
  }
  file_.emplace(path_, kept).Claim();
}

}  // namespace singa
