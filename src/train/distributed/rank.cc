#include "train/distributed/rank.h"

#include <algorithm>
#include <future>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "base/stop_signals.h"
#include "exchange/global_params.h"
#include "optim/updater.h"
#include "proto/job.pb.h"
#include "train/distributed/coordinator.h"
#include "train/distributed/job_manifest.h"
#include "train/distributed/launched_job.h"
#include "train/distributed/monitor.h"
#include "train/distributed/placement.h"
#include "train/distributed/rank_members.h"
#include "train/distributed/rendezvous.h"
#include "train/distributed/supervision.h"
#include "train/distributed/thread_group.h"
#include "train/mirror/copy_service.h"
#include "train/mirror/second_copies.h"
#include "train/restore/pretrained_layers.h"
#include "train/restore/training_setup.h"

namespace singa {
namespace {

class Rank {
 public:
  Rank(Job& job, const RunOptions& options, Membership& membership, Log& log,
       StopSignal& stop)
      : job_(job),
        options_(options),
        membership_(membership),
        rank_(membership.rank()),
        log_(log),
        stop_(stop),
        nodes_(TopologyOfRanks(job, membership)),
        peers_(MeetPeers(job, nodes_, options.host, membership)),
        activity_(nodes_.ranks().size()),
        network_{nodes_, *peers_.transport, activity_},
        mailbox_(network_, NodeMap::Main(rank_)),
        monitor_(network_, membership, peers_.names,
                 Timeout(job.proto().cluster()), stop),
        thread_group_(*peers_.transport) {
    if (rank_ != 0)
      thread_group_.Start(
          [this] { ServeCopies(job_, network_, rank_, options_.host, log_); });
  }

  // The transport is closed before any memory that was lent to it is freed.
  int Run() {
    constexpr std::chrono::milliseconds kPatienceInFailure(500);
    LogProcess(rank_, peers_.address, log_);
    const bool has_peers = nodes_.topology().processes() > 1;
    std::optional<int> signal;
    std::jthread watcher;
    try {
      if (has_peers || UsesGpus(job_.proto(), nodes_.topology().workers()))
        watcher = std::jthread([this] { Watch(); });
      OpenDevices();
      signal = rank_ == 0 ? RunRankZero() : RunOtherRank();
    } catch (...) {
      thread_group_.Fail();
      if (members_) members_->Abandon();
    }
    thread_group_.InterruptAndJoin();
    // Freeing a wedged GPU's memory never ends, so it too is watched.
    if (!signal && !has_peers) members_.reset();
    unwound_.set_value();
    watcher = {};
    if (!signal) {
      peers_.transport->Close(warned_, kPatienceInFailure);
      // MPI may still use that memory, as it cannot take a transfer back.
      if (peers_.mpi != nullptr) membership_.GiveUp(thread_group_.failure());
      std::rethrow_exception(thread_group_.failure());
    }
    peers_.transport->Close(ended_, Timeout(job_.proto().cluster()));
    if (members_ && signal != kResizeSignal) members_->LogStops();
    return *signal;
  }

 private:
  // Runs the Monitor. It outlasts the ThreadGroup, so that a thread that is
  // deep in a long step, or in reading the data, cannot hold up the end of a
  // job that has failed.
  void Watch() {
    constexpr std::chrono::seconds kTimeToUnwind(1);
    try {
      monitor_.Run();
    } catch (...) {
      thread_group_.Fail();
    }
    const std::exception_ptr failure = thread_group_.failure();
    if (!failure) return;
    warned_ = monitor_.Announce(failure);
    if (unwound_future_.wait_for(kTimeToUnwind) == std::future_status::timeout)
      membership_.GiveUp(failure);
  }

  void OpenDevices() {
    const int workers = static_cast<int>(nodes_.WorkersOf(rank_).size());
    devices_.emplace(job_, options_.load_gpus, peers_.workers_before, workers,
                     peers_.cpu_sharers);
  }

  int RunRankZero() {
    const Topology& topology = nodes_.topology();
    SecondCopies copies(job_, network_, peers_.names, options_.host, log_);
    StartRequest request = StartRequestOf(membership_.info(), options_.resume);
    request.gather_copies = [&](Workspace& workspace) {
      copies.Gather(workspace, request.resume);
    };
    TrainingSetup& setup = setup_.emplace(job_, topology, request, log_);
    const RunPlan& whole = setup.plan();
    JobManifest manifest = JobManifest::Of(whole, topology);
    manifest.updates = setup.state().updates;
    manifest.epoch_steps = setup.epoch_steps();
    manifest.structures = setup.state().structures;
    const auto send_manifest = [&](int rank) {
      manifest.SendTo(rank, mailbox_);
    };
    for (int rank = 1; rank < topology.processes(); ++rank) send_manifest(rank);
    Prepare(manifest, &whole);
    AwaitRanks();
    if (setup.HasNothingToDo()) return End(0);

    const std::unique_ptr<GlobalParams> global_params =
        members_.value().Model(mailbox_);
    if (NegatesMomentum(job_)) global_params->NegateMomentum();
    setup.Load(*global_params);
    stop_.StartPolling();
    const auto alarm = [this] {
      peers_.transport->Send(
          NodeMap::Main(0),
          {NodeMap::Main(0), static_cast<int32_t>(MessageKind::kAlarm)}, {});
    };
    Recorder recorder(
        job_, setup, *global_params, log_,
        {spare_bytes_, &copies, alarm, ProgressTeller(membership_)});
    TellOfTraining(membership_, setup);
    StartRanks();
    RejoinTracker rejoins(mailbox_, membership_, send_manifest);
    return End(Coordinator(job_, mailbox_, manifest.workers, setup.state(),
                           *global_params, recorder, rejoins)
                   .Run());
  }

  void AwaitRanks() {
    for (int rank = 1; rank < nodes_.topology().processes(); ++rank) {
      if (IsEssential(rank) || !mailbox_.transport().IsAway(rank))
        mailbox_.Await(MessageKind::kPrepared, NodeMap::Main(rank));
    }
  }

  // Until it has started, a rank exits at once on a signal. So no step is
  // trained before every rank that a checkpoint needs has answered.
  void StartRanks() {
    const int ranks = nodes_.topology().processes();
    for (int rank = 1; rank < ranks; ++rank)
      mailbox_.Send(NodeMap::Main(rank), {MessageKind::kStarted});
    for (int rank = 1; rank < ranks; ++rank) {
      if (IsEssential(rank))
        mailbox_.Await(MessageKind::kStarted, NodeMap::Main(rank));
    }
  }

  // Whether the job cannot go on without `rank`.
  [[nodiscard]] bool IsEssential(int rank) const {
    return membership_.RestartGroupOf(rank) == 0;
  }

  int End(int signal) {
    for (int rank = 1; rank < nodes_.topology().processes(); ++rank) {
      ended_.push_back(NodeMap::Main(rank));
      mailbox_.Send(ended_.back(), {MessageKind::kEnd, signal});
    }
    return signal;
  }

  int RunOtherRank() {
    const Topology& topology = nodes_.topology();
    if (membership_.info().rejoins()) {
      stop_.StartPolling();
      mailbox_.Send(NodeMap::Main(0),
                    {MessageKind::kRejoin, 0, membership_.info().generation()},
                    BytesOf(peers_.directions));
    }
    // Only rank 0 opens a model's or a tokenizer's files. So a plan may have to
    // wait for what it finds there, or be made again.
    const bool has_workers = rank_ < topology.worker_processes();
    const bool has_text = std::ranges::count(job_.proto().neuralnet().layer(),
                                             kTextInput, &LayerProto::type) > 0;
    if (has_workers && !has_text && !HasPretrainedLayer(job_))
      own_plan_ = PlanTraining(job_, topology);
    const JobManifest manifest = JobManifest::Receive(mailbox_);
    job_.SetEpochSteps(manifest.epoch_steps);
    if (has_workers &&
        (!own_plan_ || own_plan_->metadata != manifest.metadata)) {
      own_plan_.reset();
      SetArchitectures(job_, manifest.structures);
      own_plan_ = PlanTraining(job_, topology, {manifest.metadata});
    }
    if (own_plan_) {
      manifest.RequireSameData(JobManifest::Of(*own_plan_, topology),
                               peers_.names[rank_]);
      manifest.SetFormats(own_plan_->params);
    }
    Prepare(manifest, own_plan_ ? &*own_plan_ : nullptr);
    mailbox_.Send(NodeMap::Main(0),
                  {MessageKind::kPrepared, 0, membership_.info().generation()});
    // Next, rather than Await, so that a stall is not blamed on this wait.
    Message end = mailbox_.Next();
    if (KindOf(end) == MessageKind::kStarted) {
      stop_.StartPolling();
      if (IsEssential(rank_))
        mailbox_.Send(NodeMap::Main(0), {MessageKind::kStarted});
      end = mailbox_.Next();
    }
    mailbox_.Require(KindOf(end) == MessageKind::kEnd, end);
    return static_cast<int>(end.header.key);
  }

  void Prepare(const JobManifest& manifest, const RunPlan* whole) {
    const Devices& devices = devices_.value();
    const Buckets& buckets = buckets_.emplace(
        manifest.arrays, job_.proto(), nodes_.topology(), manifest.workers);
    plan_ = PlanRank(job_, nodes_, rank_, whole, manifest.workers, devices);
    // Elsewhere, processes on one machine may have a grant each.
    const int sharers = membership_.info().one_host() && whole != nullptr
                            ? peers_.worker_processes_here
                            : 1;
    const MemoryGrant host =
        std::min(ShareOf(memory_, sharers), address_space_);
    MemoryNeeds needs =
        MeasureMemory(job_, nodes_, plan_, whole, buckets, devices,
                      membership_.info().one_host() && peers_.mpi == nullptr);
    const std::string recomputed =
        FitToMemory(plan_.Nets(), needs, peers_.worker_processes_here, host);
    spare_bytes_ = RequireMemory(job_, needs, whole, host);
    if (!recomputed.empty()) log_.Info(recomputed);
    members_
        .emplace(RankMembers::Needs{job_, network_, plan_, whole, buckets,
                                    manifest.workers, devices, manifest.updates,
                                    log_, stop_})
        .Start(thread_group_);
  }

  Job& job_;
  const RunOptions& options_;
  Membership& membership_;
  int rank_;
  Log& log_;
  StopSignal& stop_;
  NodeMap nodes_;
  // The memory that was free before any rank allocated its part.
  MemoryGrant memory_ = MachineMemory();
  MemoryGrant address_space_ = AddressSpace();
  int64_t spare_bytes_ = 0;  // The memory left once this rank has its part.
  Rendezvous peers_;
  Activity activity_;
  Network network_;
  Mailbox mailbox_;
  Monitor monitor_;
  std::optional<Devices> devices_;
  std::optional<TrainingSetup> setup_;  // Set only in rank 0.
  // The plan of any other rank that has workers.
  std::optional<RunPlan> own_plan_;
  std::optional<Buckets> buckets_;
  RankPlan plan_;
  std::optional<RankMembers> members_;
  // Who has yet to get this rank's last message, after a good or a bad end.
  std::vector<NodeId> ended_, warned_;
  std::promise<void> unwound_;
  std::future<void> unwound_future_ = unwound_.get_future();
  ThreadGroup thread_group_;
};

}  // namespace

int RunRank(Job& job, const RunOptions& options, Membership& membership,
            Log& log, StopSignal& stop) {
  return Rank(job, options, membership, log, stop).Run();
}

}  // namespace singa
