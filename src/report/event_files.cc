#include "report/event_files.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <optional>

#include "proto/tensorboard.pb.h"

namespace singa {
namespace {

namespace fs = std::filesystem;
using google::protobuf::io::CodedOutputStream;
using tensorboard::Event;

constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr std::string_view kSuffix = ".singa";

int64_t Microseconds() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

// The latest of the times that our files in `folder` are named after.
std::optional<int64_t> LastStamp(const fs::path& folder) {
  std::optional<int64_t> last;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (!name.starts_with(kPrefix) || !name.ends_with(kSuffix)) continue;
    int64_t stamp = 0;
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(),
                    stamp);
    last = std::max(last.value_or(0), std::min(stamp, INT64_MAX - 1));
  }
  return last;
}

// `bytes`, followed by their masked CRC-32C.
std::string WithChecksum(std::string bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  const size_t size = bytes.size();
  bytes.resize(size + sizeof(uint32_t));
  auto* data = reinterpret_cast<uint8_t*>(bytes.data());
  const uint32_t crc = ~crc32_iscsi(data, static_cast<int>(size), ~0U);
  CodedOutputStream::WriteLittleEndian32ToArray(std::rotr(crc, 15) + kMask,
                                                data + size);
  return bytes;
}

std::string Record(Event event, int64_t step) {
  event.set_wall_time(static_cast<double>(Microseconds()) / 1e6);
  event.set_step(step);
  const std::string payload = event.SerializeAsString();
  std::string length(sizeof(uint64_t), '\0');
  CodedOutputStream::WriteLittleEndian64ToArray(
      payload.size(), reinterpret_cast<uint8_t*>(length.data()));
  return WithChecksum(length) + WithChecksum(payload);
}

}  // namespace

EventFiles::EventFiles(fs::path folder,
                       const std::map<std::string, int64_t>& last_steps)
    : folder_(std::move(folder)) {
  if (!fs::is_directory(folder_)) return;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (!fs::is_directory(path) || !LastStamp(path)) continue;
    const auto last = last_steps.find(path.filename());
    Start(path.filename(), last == last_steps.end() ? 0 : last->second + 1);
  }
}

// Some readers ignore the first start of a series, so every file has one.
void EventFiles::Start(const std::string& series, int64_t step) {
  const fs::path folder = folder_ / series;
  fs::create_directories(folder);
  // Files are read in the order of their names, and a clock may have gone back.
  const int64_t stamp =
      std::max(Microseconds(), LastStamp(folder).value_or(0) + 1);
  OutputFile file(folder / fmt::format("{}{:016}{}", kPrefix, stamp, kSuffix),
                  0);
  Event version;
  version.set_file_version("brain.Event:2");
  Event start;
  start.mutable_session_log()->set_status(Event::SessionLog::kStart);
  file.Append(Record(version, 0) + Record(start, step));
  files_.emplace(series, std::move(file));
}

void EventFiles::Append(const std::string& series, int64_t step,
                        const Scalars& scalars) {
  if (!files_.contains(series)) Start(series, step);
  Event event;
  for (const auto& [tag, value] : scalars) {
    Event::Scalar& scalar = *event.mutable_summary()->add_scalar();
    scalar.set_tag(tag);
    scalar.set_value(static_cast<float>(value));
  }
  files_.at(series).Append(Record(std::move(event), step));
}

}  // namespace singa
