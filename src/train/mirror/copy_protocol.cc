#include "train/mirror/copy_protocol.h"

#include <sys/utsname.h>
#include <xxhash.h>

#include <algorithm>
#include <span>

#include "model/checkpoint.h"
#include "proto/control.pb.h"
#include "train/workspace/run_id.h"

namespace singa {
namespace {

void RequireUnpacked(bool readable) {
  if (readable) return;
  throw RunError(
      "a message about checkpoints cannot be read; check that every host has "
      "the same singa");
}

void PackProgress(const Progress& progress, wire::Holdings::Progress& out) {
  out.set_step(progress.step);
  out.set_all_steps(progress.all_steps);
  out.set_validated_step(progress.validated_step);
}

Progress UnpackProgress(const wire::Holdings::Progress& in) {
  return {in.step(), in.all_steps(), in.validated_step()};
}

}  // namespace

Holdings Holdings::Of(const Workspace& workspace, const std::string& host) {
  Holdings holdings{.host = HostDigest(host), .run = ReadRunId(workspace)};
  if (const auto best = PeekBest(workspace))
    holdings.best = Progress::Of(*best);
  try {
    size_t count = 0;
    for (const SavedStep& saved : workspace.Checkpoints()) {
      if (!saved.ours || count == holdings.newest.size()) continue;
      // A damaged checkpoint is listed too, so that it is reported when it is
      // wanted.
      const auto state = PeekCheckpoint(workspace.CheckpointPath(saved.step));
      Progress& progress = holdings.newest.at(count++);
      if (state) progress = Progress::Of(*state);
      progress.step = saved.step;
    }
  } catch (const InputError&) {
    // Only rank 0 needs a usable workspace.
  }
  return holdings;
}

std::filesystem::path PathOf(const Workspace& workspace, FileId file) {
  if (file == kMetricsFile) return workspace.MetricsPath();
  return file < 0 ? workspace.BestPath() : workspace.CheckpointPath(file);
}

std::filesystem::path TokenPath(const Workspace& workspace) {
  return workspace.CheckpointFolder() / "token";
}

// Under MPI, every rank may have the default -host.
uint64_t HostDigest(const std::string& host) {
  utsname machine{};
  uname(&machine);
  const std::string text = host + ' ' + machine.nodename;
  return XXH3_64bits(text.data(), text.size());
}

std::string Pack(const CopyRequest& request) {
  wire::CopyRequest out;
  out.set_token(request.token);
  out.set_run(request.run);
  out.set_file(request.file);
  out.set_offset(request.offset);
  out.set_keep(request.keep);
  return out.SerializeAsString();
}

template <>
CopyRequest Unpack(std::string_view bytes) {
  wire::CopyRequest in;
  RequireUnpacked(in.ParseFromString(std::string(bytes)));
  return {in.token(), in.run(), in.file(), in.offset(), in.keep()};
}

std::string Pack(const Holdings& holdings) {
  wire::Holdings out;
  out.set_host(holdings.host);
  out.set_shared(holdings.shared != 0);
  out.set_run(holdings.run);
  PackProgress(holdings.best, *out.mutable_best());
  for (const Progress& progress : holdings.newest)
    PackProgress(progress, *out.add_newest());
  return out.SerializeAsString();
}

template <>
Holdings Unpack(std::string_view bytes) {
  wire::Holdings in;
  RequireUnpacked(in.ParseFromString(std::string(bytes)));
  Holdings holdings{in.host(), in.shared() ? 1 : 0, in.run(),
                    UnpackProgress(in.best())};
  RequireUnpacked(in.has_best() &&
                  in.newest_size() == std::ssize(holdings.newest));
  std::ranges::transform(in.newest(), holdings.newest.begin(), UnpackProgress);
  return holdings;
}

std::string Pack(int64_t file_size) {
  wire::FileSize out;
  out.set_bytes(file_size);
  return out.SerializeAsString();
}

template <>
int64_t Unpack(std::string_view bytes) {
  wire::FileSize in;
  RequireUnpacked(in.ParseFromString(std::string(bytes)) && in.bytes() >= 0);
  return in.bytes();
}

std::string ReadChunkOf(const InputFile& file, int64_t offset) {
  if (offset < 0 || offset >= file.size())
    throw RunError("a chunk was asked for that \"" + file.path() + "\" lacks");
  std::string chunk(std::min(file.size() - offset, kCopyChunkBytes), '\0');
  file.ReadAt(offset, std::as_writable_bytes(std::span(chunk)));
  return chunk;
}

}  // namespace singa
