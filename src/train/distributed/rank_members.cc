#include "train/distributed/rank_members.h"

#include <fmt/core.h>

#include <algorithm>

#include "exchange/parameter_server_exchange.h"
#include "exchange/sharded_exchange.h"
#include "optim/outer_step.h"
#include "optim/updater.h"
#include "train/distributed/placement.h"
#include "train/distributed/worker_unit.h"

namespace singa {

RankMembers::RankMembers(const Needs& needs)
    : needs_(needs),
      topology_(needs.network.nodes.topology()),
      schedule_(needs.job),
      updates_(needs.updates),
      served_(needs.buckets.DealtTo(topology_.servers_per_group)),
      host_(needs.devices.OpenHost()) {
  for (const RankPlan::WorkerPlan& plan : needs.plan.workers) {
    const auto worker = static_cast<int>(workers_.size());
    WorkerUnit& unit = *workers_.emplace_back(
        std::make_unique<WorkerUnit>(needs.network, plan.id, needs.workers,
                                     needs.devices.Open(plan.gpu, worker)));
    unit.params = MakeStore(unit);
    unit.params->AddShards(plan.run.params, plan.id.index,
                           plan.run.updates_shards ? plan.run.state_count : 0);
    unit.params->AddFixed(*workers_[plan.fixed_owner]->params,
                          *workers_[plan.fixed_shards_owner]->params);
    if (!plan.run.updates_locally)
      unit.params->AddGradients(LendableMemory(unit.device->is_host()));
    if (!plan.run.updates_shards) unit.params->AddShardGradients();
  }
  const size_t together = topology_.workers_together();
  for (size_t first = 0, end = 0; topology_.sharded && first < workers_.size();
       first = end) {
    end = std::min(first + std::min<size_t>(together, needs.workers),
                   workers_.size());
    JoinGpus(std::span(workers_).subspan(first, end - first));
  }
  for (const RankPlan::ServerPlan& server : needs.plan.servers)
    AddServer(server);
  for (size_t i = 0; i < workers_.size(); ++i) {
    WorkerUnit& unit = *workers_[i];
    unit.exchange = MakeExchange(unit);
    unit.coordinator = std::make_unique<RemoteCoordinatorClient>(
        needs.job.proto(), unit.mailbox, unit.id, *unit.params,
        unit.buckets.get());
    // NCCL would need the GPUs of one process to trade all at the same time.
    ProcessGroup& peers = together == 1 ? unit.group() : unit.messages;
    unit.worker = std::make_unique<Worker>(
        needs.job.proto(), schedule_, needs.plan.workers[i].run,
        WorkerParts{*unit.params, *unit.device, unit.host_group, unit.group(),
                    *unit.exchange, *unit.coordinator, needs.log, needs.stop,
                    &peers});
    // Other streams will touch this worker's memory.
    unit.device->Synchronize();
  }
}

RankMembers::~RankMembers() = default;

// Shared memory has small pages, so only what will be lent goes there.
ParamStore::Allocator RankMembers::LendableMemory(bool is_sent) const {
  const bool stays_here =
      topology_.sharded && topology_.workers_together() >= needs_.workers;
  if (!is_sent || stays_here || topology_.bfloat16_wire) return nullptr;
  return [&transport = needs_.network.transport](int64_t bytes) -> Buffer {
    const SharedMemory memory =
        transport.AllocateToLend(bytes + kTensorAlignment);
    return {memory.bytes.data(), [owner = memory.owner](std::byte*) {}};
  };
}

ParamStore& RankMembers::HostWeights(NodeId replica) {
  const bool is_sent =
      topology_.worker_groups == 1 && !needs_.plan.servers.empty();
  return host_weights_
      .try_emplace(replica, needs_.whole->params, 0, *host_,
                   LendableMemory(is_sent))
      .first->second;
}

std::unique_ptr<ParamStore> RankMembers::MakeStore(const WorkerUnit& unit) {
  Device& device = *unit.device;
  const bool served = topology_.server_groups > 0 && !topology_.sharded;
  if (served && device.is_host())
    return std::make_unique<ParamStore>(
        HostWeights(needs_.network.nodes.Replica(unit.id)), device);
  if (!served && topology_.shared_weights && workers_.size() > 1) {
    auto store =
        std::make_unique<ParamStore>(*workers_.front()->params, device);
    if (HasMomentumByGroup(needs_.job)) store->AddOwnMomentum();
    return store;
  }
  return std::make_unique<ParamStore>(
      needs_.whole->params,
      served || topology_.sharded ? 0 : needs_.whole->state_count, device,
      LendableMemory(device.is_host() && topology_.sharded));
}

void RankMembers::JoinGpus(std::span<const std::unique_ptr<WorkerUnit>> units) {
  if (needs_.workers == 1) return;
  const MemberId own = units.front()->id;
  const NodeId leader = needs_.network.nodes.Worker({own.group, 0});
  std::vector<Gpu*> gpus;
  for (const auto& unit : units) {
    const Gpu* gpu = gpus.emplace_back(unit->gpu());
    unit->mailbox.Send(
        leader, {MessageKind::kValues},
        BytesOf(gpu == nullptr
                    ? ""
                    : needs_.devices.platform().Identity(gpu->index())));
  }
  std::string id = own.index == 0 ? ChooseNccl(*units.front()) : "";
  for (int index = 0; own.index == 0 && index < needs_.workers; ++index)
    units.front()->mailbox.Send(needs_.network.nodes.Worker({own.group, index}),
                                {MessageKind::kValues}, BytesOf(id));
  for (const auto& unit : units)
    id = TextOf(unit->mailbox.Await(MessageKind::kValues, leader));
  if (id.empty()) return;

  // The monitor, which can name a rank that is lost, is to give up first.
  auto timeout = Timeout(needs_.job.proto().cluster());
  if (std::ssize(gpus) < needs_.workers) timeout += timeout / 2;
  auto ends = needs_.devices.platform().Join(
      gpus, {id, own.index, needs_.workers}, timeout);
  for (size_t i = 0; i < units.size(); ++i)
    units[i]->nccl = std::move(ends.at(i));
}

std::string RankMembers::ChooseNccl(WorkerUnit& first) {
  std::set<std::string> devices;  // The CPU is "".
  for (int index = 0; index < needs_.workers; ++index)
    devices.emplace(TextOf(first.mailbox.Await(
        MessageKind::kValues,
        needs_.network.nodes.Worker({first.id.group, index}))));
  const ClusterProto& cluster = needs_.job.proto().cluster();
  const bool has_cpu = devices.erase("") > 0;
  const bool staged =
      cluster.has_gpu_copy() && cluster.gpu_copy() == kStaged &&
      topology_.workers_together() < topology_.workers_per_group;
  if (!staged && std::ssize(devices) == needs_.workers) {
    LogRoute(fmt::format("The {} GPUs sum their gradients through NCCL",
                         needs_.workers));
    return needs_.devices.platform().NewGroupId();
  }
  LogRoute(fmt::format(
      "The {} workers sum their gradients among themselves, by messages",
      needs_.workers));
  if (devices.empty()) return "";
  const char* const obstacle =
      has_cpu ? "a worker is on the CPU" : "workers share a GPU";
  if (cluster.has_gpu_copy() && cluster.gpu_copy() == kPeer) {
    throw needs_.job.Error(
        cluster, "gpu_copy",
        fmt::format("gpu_copy is kPeer, but {}, which rules out NCCL; remove "
                    "the field, or give each worker a GPU of its own",
                    obstacle));
  }
  LogRoute(
      fmt::format("The GPUs reach each other through pinned host memory, as {}",
                  staged ? "gpu_copy asks" : obstacle));
  return "";
}

std::unique_ptr<Exchange> RankMembers::MakeExchange(WorkerUnit& unit) {
  if (topology_.sharded) return MakeShardedExchange(unit);
  if (topology_.server_groups == 0)
    return std::make_unique<LocalExchange>(updates_,
                                           topology_.compensates_staleness);

  Replica& replica = JoinReplica(unit);
  if (Gpu* gpu = unit.gpu()) {
    if (!topology_.gpu_servers)
      LogRoute(
          fmt::format("GPU {} reaches the servers through pinned host memory",
                      gpu->index()));
    return std::make_unique<ParameterServerExchange>(
        unit.mailbox, unit.id, needs_.buckets, replica, *gpu, *unit.params,
        needs_.updates);
  }
  return std::make_unique<ParameterServerExchange>(
      unit.mailbox, unit.id, needs_.buckets, replica,
      TrainedBuffers::In(*unit.params, ParamStore::kGradientSlot),
      needs_.updates);
}

std::unique_ptr<Exchange> RankMembers::MakeShardedExchange(WorkerUnit& unit) {
  unit.buckets = std::make_unique<BucketStore>(
      needs_.buckets, unit.id.index, MakeUpdateRule(needs_.job), *unit.device,
      TrainedBuffers::In(*unit.params, 0), UserUpdate::Of(needs_.job),
      /*momenta=*/1,
      needs_.whole->exchange_clips ? needs_.job.proto().updater().clip_norm()
                                   : 0);
  std::unique_ptr<OuterSync> outer;
  if (topology_.local_steps > 0) {
    outer = std::make_unique<OuterSync>(unit.mailbox, served_, *unit.buckets,
                                        topology_.local_steps,
                                        needs_.job.proto().train_steps());
  }
  return std::make_unique<ShardedExchange>(unit.group(), *unit.buckets,
                                           *unit.params, schedule_,
                                           needs_.updates, std::move(outer));
}

Replica& RankMembers::JoinReplica(WorkerUnit& unit) {
  const NodeId node = needs_.network.nodes.Replica(unit.id);
  const std::span<float> weights =
      topology_.gpu_servers ? std::span<float>() : HostWeights(node).Trained(0);
  Replica& replica =
      replicas_.try_emplace(node, needs_.network, node, needs_.buckets, weights)
          .first->second;
  if (!topology_.serves_shards() || topology_.gpu_servers) return replica;
  if (unit.gpu() != nullptr)
    unit.host_shards.resize(unit.params->Shards(0).size());
  replica.AddShards(unit.id.index, unit.gpu() != nullptr
                                       ? unit.host_shards
                                       : unit.params->Shards(0));
  return replica;
}

void RankMembers::AddServer(const RankPlan::ServerPlan& plan) {
  const ClusterProto& cluster = needs_.job.proto().cluster();
  ServerRules rules{served_,
                    MakeUpdateRule(needs_.job),
                    schedule_,
                    needs_.workers,
                    cluster.sync_freq(),
                    UserUpdate::Of(needs_.job),
                    MomentaOfServer(needs_.job, topology_)};
  if (topology_.local_steps > 0) {
    rules.update = {.kind = UpdateRule::Kind::kNesterov};
    rules.user_update.reset();
    rules.outer = {cluster.outer_lr(), [this](int64_t step) {
                     return OuterMomentum(needs_.job.proto(), schedule_, step);
                   }};
  }
  Device& device = *server_devices_.emplace_back(
      plan.gpu == kCpu ? needs_.devices.OpenHost()
                       : needs_.devices.Open(plan.gpu));
  InProcessPeers in_process;
  if (plan.replica >= 0) {
    in_process.replica = plan.replica;
    in_process.weights = HostWeights(plan.replica).Trained(0);
  }
  if (topology_.gpu_servers) {
    auto* gpu = dynamic_cast<Gpu*>(&device);
    PeerCopier::Peers peers;
    for (const auto& unit : workers_) {
      if (needs_.network.nodes.ServerGroupOf(unit->id.group) != plan.id.group)
        continue;
      peers[unit->id.group].push_back(
          {TrainedBuffers::In(*unit->params, 0),
           TrainedBuffers::In(*unit->params, ParamStore::kGradientSlot),
           ChooseDirectCopy(*gpu, unit->gpu()->index())});
    }
    in_process.copier =
        std::make_unique<PeerCopier>(*gpu, needs_.buckets, std::move(peers));
  }
  servers_.push_back(std::make_unique<ParameterServer>(
      needs_.network, plan.id, rules, device, std::move(in_process)));
}

bool RankMembers::ChooseDirectCopy(Gpu& gpu, int other) {
  if (other == gpu.index()) return true;
  const ClusterProto& cluster = needs_.job.proto().cluster();
  const std::string pair =
      fmt::format("GPUs {} and {}", std::min(other, gpu.index()),
                  std::max(other, gpu.index()));
  if (cluster.has_gpu_copy() && cluster.gpu_copy() == kStaged) {
    LogRoute(pair + " copy through pinned host memory, as gpu_copy asks");
    return false;
  }
  if (gpu.EnablePeer(other)) {
    LogRoute(pair + " copy directly (GPUDirect peer access)");
    return true;
  }
  if (cluster.has_gpu_copy()) {
    throw needs_.job.Error(
        cluster, "gpu_copy",
        fmt::format(
            "gpu_copy is kPeer, but {} have no peer access; remove the field, "
            "or choose a pair that `nvidia-smi topo -p2p r` shows as OK",
            pair));
  }
  LogRoute(pair +
           " copy through pinned host memory, as they have no peer access");
  return false;
}

void RankMembers::LogRoute(const std::string& line) {
  if (routes_.insert(line).second) needs_.log.Info(line);
}

void RankMembers::Start(ThreadGroup& thread_group) {
  Log& log = needs_.log;
  for (size_t i = 0; i < servers_.size(); ++i) {
    const RankPlan::ServerPlan& plan = needs_.plan.servers[i];
    log.Progress(fmt::format(
        "Server (group = {}, id = {}) start{}", plan.id.group, plan.id.index,
        plan.gpu == kCpu ? "" : " on " + server_devices_[i]->Name()));
    thread_group.Start([server = servers_[i].get()] { server->Run(); });
  }
  for (auto& entry : replicas_)
    thread_group.Start([replica = &entry.second] { replica->Run(); });
  for (const auto& each : workers_) {
    LogWorkerStart(each->id, each->device->Name(), log);
    thread_group.Start([unit = each.get(), &stop = needs_.stop] {
      unit->worker->Run(unit->coordinator->AwaitStart());
      unit->coordinator->Leave(stop.received());
    });
  }
  for (const MemberId id : needs_.plan.idle_workers)
    LogWorkerStart(id, "CPU, with no samples", log);
}

void RankMembers::Abandon() {
  for (const auto& unit : workers_) unit->group().Abandon();
}

void RankMembers::LogStops() const {
  for (const auto& unit : workers_) LogWorkerStop(unit->id, needs_.log);
  for (const MemberId id : needs_.plan.idle_workers)
    LogWorkerStop(id, needs_.log);
  for (const RankPlan::ServerPlan& server : needs_.plan.servers)
    needs_.log.ForScripts(fmt::format("Server (group = {}, id = {}) stops",
                                      server.id.group, server.id.index));
}

std::unique_ptr<GlobalParams> RankMembers::Model(Mailbox& mailbox) const {
  const bool is_local = topology_.server_groups == 0 && !topology_.sharded;
  return std::make_unique<GlobalParams>(
      needs_.whole->params, mailbox, needs_.workers, needs_.buckets,
      needs_.updates, is_local ? workers_.front()->params.get() : nullptr);
}

}  // namespace singa
