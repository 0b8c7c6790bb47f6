// The workers, parameter servers and replicas of one process, with their
// memory.

#ifndef SINGA_TRAIN_DISTRIBUTED_RANK_MEMBERS_H_
#define SINGA_TRAIN_DISTRIBUTED_RANK_MEMBERS_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "exchange/exchange.h"
#include "exchange/global_params.h"
#include "exchange/parameter_server.h"
#include "exchange/replica.h"
#include "net/params/param_store.h"
#include "train/distributed/rank_plan.h"
#include "train/distributed/thread_group.h"
#include "train/support/log.h"
#include "train/support/stop_signal.h"

namespace singa {

struct WorkerUnit;

class RankMembers {
 public:
  // What the members are built from. All of it must outlive them.
  struct Needs {
    const Job& job;
    Network network;
    const RankPlan& plan;
    const RunPlan* whole;  // Null in a process without workers.
    const Buckets& buckets;
    int workers;  // How many workers of a group have work.
    const Devices& devices;
    int64_t updates;  // The updates that the model has had.
    Log& log;
    const StopSignal& stop;
  };

  // Allocates everything. Throws InputError and RunError.
  explicit RankMembers(const Needs& needs);
  RankMembers(const RankMembers&) = delete;
  RankMembers& operator=(const RankMembers&) = delete;
  ~RankMembers();

  // Gives each member a thread, which must end before this does. Workers begin
  // when the coordinator tells them to.
  void Start(ThreadGroup& thread_group);
  // Logs that each member stops, after a job that has ended in good order.
  void LogStops() const;

  // For a job that has failed: ends the waits that Interrupt does not reach.
  void Abandon();

  // The job's model, for rank 0, whose `mailbox` this is.
  std::unique_ptr<GlobalParams> Model(Mailbox& mailbox) const;

 private:
  [[nodiscard]] ParamStore::Allocator LendableMemory(bool is_sent) const;
  ParamStore& HostWeights(NodeId replica);
  std::unique_ptr<ParamStore> MakeStore(const WorkerUnit& unit);
  // Gives `units`, this process's workers of one group, their ends of an NCCL
  // group, if that suits the group's devices. Waits for its other processes.
  void JoinGpus(std::span<const std::unique_ptr<WorkerUnit>> units);
  // Run by a group's first worker: the id of its NCCL group, or "" for none.
  std::string ChooseNccl(WorkerUnit& first);
  std::unique_ptr<Exchange> MakeExchange(WorkerUnit& unit);
  std::unique_ptr<Exchange> MakeShardedExchange(WorkerUnit& unit);
  Replica& JoinReplica(WorkerUnit& unit);
  void AddServer(const RankPlan::ServerPlan& plan);
  // Whether copies between `gpu` and GPU `other` bypass the host. Throws
  // InputError.
  bool ChooseDirectCopy(Gpu& gpu, int other);
  // Logs each line once.
  void LogRoute(const std::string& line);

  Needs needs_;
  const Topology& topology_;
  Schedule schedule_;
  std::atomic<int64_t> updates_;
  Buckets served_;  // As the servers have them.
  std::set<std::string> routes_;
  std::unique_ptr<Device> host_;
  std::map<NodeId, ParamStore> host_weights_;  // By replica.
  std::map<NodeId, Replica> replicas_;
  std::vector<std::unique_ptr<WorkerUnit>> workers_;
  std::vector<std::unique_ptr<Device>> server_devices_;
  std::vector<std::unique_ptr<ParameterServer>> servers_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_RANK_MEMBERS_H_
