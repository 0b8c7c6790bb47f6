#include "train/mirror/copy_service.h"

#include <optional>
#include <stdexcept>

#include "base/output_file.h"
#include "train/mirror/copy_protocol.h"
#include "train/workspace/run_id.h"

namespace singa {
namespace {

class CopyService {
 public:
  CopyService(const Job& job, const std::string& host, Log& log)
      : workspace_(job), host_(host), log_(log) {}

  // Handles one request, and puts what goes with the outcome in `answer`.
  CopyOutcome Serve(CopyVerb verb, std::string_view payload,
                    std::string& answer) {
    if (verb >= CopyVerb::kCreate && !joined_) return CopyOutcome::kNotJoined;
    try {
      if (verb == CopyVerb::kAppend) {
        Append(payload);
      } else {
        answer = Do(verb, Unpack<CopyRequest>(payload));
      }
      return CopyOutcome::kDone;
    } catch (const std::runtime_error& error) {
      draft_.reset();
      answer = error.what();
      return CopyOutcome::kRefused;
    }
  }

 private:
  std::string Do(CopyVerb verb, const CopyRequest& request) {
    switch (verb) {
      case CopyVerb::kSurvey:
        return Pack(Survey(request.token));
      case CopyVerb::kJoin:
        return Pack(Join(request));
      case CopyVerb::kOpen:
        return Pack(source_.emplace(PathOf(workspace_, request.file)).size());
      case CopyVerb::kRead:
        return ReadChunkOf(Open(source_), request.offset);
      case CopyVerb::kCreate:
        draft_.emplace(PathOf(workspace_, request.file), AtomicFile::NewTag());
        break;
      case CopyVerb::kCommit:
        Open(draft_).Commit();
        draft_.reset();
        break;
      case CopyVerb::kPrune:
        if (request.keep > 0)
          pruner_.Prune(workspace_, request.file, request.keep);
        break;
      case CopyVerb::kRemove:
        std::filesystem::remove(workspace_.CheckpointPath(request.file));
        break;
      case CopyVerb::kWithdraw:
        Workspace::SetAside(workspace_.CheckpointPath(request.file),
                            "diverged");
        break;
      case CopyVerb::kPing:
      case CopyVerb::kAppend:
        break;
    }
    return "";
  }

  [[nodiscard]] Holdings Survey(uint64_t token) const {
    std::error_code ignored;
    if (std::filesystem::exists(
            AtomicFile::DraftOf(TokenPath(workspace_), token), ignored))
      return {.host = HostDigest(host_), .shared = 1};
    return Holdings::Of(workspace_, host_);
  }

  Holdings Join(const CopyRequest& request) {
    source_.reset();
    // NFS may remember that the folder was missing, until it is asked to make
    // it.
    std::error_code ignored;
    std::filesystem::create_directories(workspace_.CheckpointFolder(), ignored);
    const Holdings holdings = Survey(request.token);
    if (holdings.shared != 0) return holdings;
    workspace_.RequireWritable();
    workspace_.Reclaim();
    if (!joined_) workspace_.Create();
    if (holdings.run != request.run) StartAfresh(workspace_, request.run, log_);
    joined_ = true;
    return Holdings::Of(workspace_, host_);
  }

  // Syncs on the way, so that no answer takes long however large the file is.
  void Append(std::string_view chunk) {
    constexpr int kChunksPerSync = 64;
    OutputFile& file = Open(draft_).draft();
    file.Append(chunk);
    if (++chunks_ % kChunksPerSync == 0) file.Sync();
  }

  template <typename File>
  static File& Open(std::optional<File>& file) {
    if (!file) throw RunError("it has no such file open");
    return *file;
  }

  Workspace workspace_;
  CheckpointPruner pruner_;
  const std::string& host_;
  Log& log_;
  bool joined_ = false;
  std::optional<InputFile> source_;
  std::optional<AtomicFile> draft_;
  int64_t chunks_ = 0;
};

}  // namespace

void ServeCopies(const Job& job, const Network& network, int rank,
                 const std::string& host, Log& log) {
  Mailbox mailbox(network, network.nodes.Archive(rank));
  const NodeId asker = network.nodes.Archive(0);
  CopyService service(job, host, log);
  while (true) {
    const Message request = mailbox.Next();
    const auto verb = static_cast<CopyVerb>(request.header.number);
    mailbox.Require(KindOf(request) == MessageKind::kCopyRequest &&
                        request.header.from == asker &&
                        verb >= CopyVerb::kPing && verb <= CopyVerb::kWithdraw,
                    request);
    std::string answer;
    const CopyOutcome outcome = service.Serve(verb, TextOf(request), answer);
    mailbox.Send(asker,
                 {MessageKind::kCopyAnswer, request.header.key,
                  static_cast<int64_t>(outcome)},
                 BytesOf(answer));
  }
}

}  // namespace singa
