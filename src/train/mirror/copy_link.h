// Rank 0's end of the conversation about second copies.

#ifndef SINGA_TRAIN_MIRROR_COPY_LINK_H_
#define SINGA_TRAIN_MIRROR_COPY_LINK_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/lost_peer.h"
#include "base/output_file.h"
#include "exchange/mailbox.h"
#include "train/mirror/copy_protocol.h"

namespace singa {

// The rank lives, but its workspace has failed it.
class CopyRefused : public RunError {
 public:
  using RunError::RunError;
};

// The rank's process is gone, while the job goes on and gives it a new one.
class PeerReplaced : public LostPeerError {
 public:
  using LostPeerError::LostPeerError;
};

// Sends requests to the other ranks, for one thread at a time. A request throws
// CopyRefused, PeerReplaced, LostPeerError if there is no answer, or
// Interrupted.
class CopyLink {
 public:
  // `names` are the ranks', and `timeout` is how long one may be silent.
  CopyLink(const Network& network, std::vector<std::string> names,
           std::chrono::milliseconds timeout);

  [[nodiscard]] int ranks() const { return static_cast<int>(names_.size()); }
  [[nodiscard]] const std::string& name(int rank) const { return names_[rank]; }

  // Sends a request, and returns what its CopyVerb gives.
  std::string Ask(int rank, CopyVerb verb, const CopyRequest& request);

  // Returns once `source` is on the disk of `rank`, as `file`.
  void Put(int rank, FileId file, const std::filesystem::path& source);
  void Get(int rank, FileId file, OutputFile& target);

 private:
  std::string Exchange(int rank, CopyVerb verb, std::string_view payload);
  // Returns the request's serial number.
  int64_t Send(int rank, CopyVerb verb, std::string_view payload);

  Network network_;
  std::vector<std::string> names_;
  std::chrono::seconds patience_;
  int64_t serial_ = 0;
};

}  // namespace singa

#endif  // SINGA_TRAIN_MIRROR_COPY_LINK_H_
