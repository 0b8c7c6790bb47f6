// A worker of a job that has several, with the parts that are its alone.

#ifndef SINGA_TRAIN_DISTRIBUTED_WORKER_UNIT_H_
#define SINGA_TRAIN_DISTRIBUTED_WORKER_UNIT_H_

#include <memory>
#include <utility>
#include <vector>

#include "exchange/group_collective.h"
#include "exchange/group_link.h"
#include "exchange/staged_collective.h"
#include "tensor/gpu.h"
#include "train/distributed/remote_coordinator_client.h"
#include "train/loop/worker.h"

namespace singa {

// RankMembers fills it in, in this order.
struct WorkerUnit {
  WorkerUnit(const Network& network, MemberId self, int workers,
             std::unique_ptr<Device> own_device)
      : id(self),
        device(std::move(own_device)),
        mailbox(network, network.nodes.Worker(self)),
        group(mailbox, self, workers),
        staged_group(*device, group),
        peers(mailbox, self.group, *device) {}

  // The worker's GPU, or null on the CPU.
  [[nodiscard]] Gpu* gpu() const { return dynamic_cast<Gpu*>(device.get()); }
  // The collective that all-reduces over the group in the device's memory.
  Collective& DeviceGroup() {
    if (gpu_group) return *gpu_group;
    if (device->is_host()) return group;
    return staged_group;
  }

  MemberId id;
  std::unique_ptr<Device> device;
  Mailbox mailbox;
  GroupCollective group;
  StagedCollective staged_group;
  GroupLink peers;
  std::unique_ptr<ParamStore> params;
  // Where parameter servers put the shards of a GPU worker.
  std::vector<float> host_shards;
  std::unique_ptr<Exchange> exchange;
  std::unique_ptr<RemoteCoordinatorClient> coordinator;
  std::unique_ptr<Worker> worker;
  // The last member, so that no all-reduce is in flight when memory is freed.
  std::unique_ptr<GpuCollective> gpu_group;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_WORKER_UNIT_H_
