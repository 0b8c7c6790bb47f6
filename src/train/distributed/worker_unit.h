// A worker of a job that has several, with the parts that are its alone.

#ifndef SINGA_TRAIN_DISTRIBUTED_WORKER_UNIT_H_
#define SINGA_TRAIN_DISTRIBUTED_WORKER_UNIT_H_

#include <memory>
#include <utility>
#include <vector>

#include "exchange/bucket_store.h"
#include "exchange/message_group.h"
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
        host_group(mailbox, self, workers),
        messages(mailbox, self, workers, gpu()) {}

  // The worker's GPU, or null on the CPU.
  [[nodiscard]] Gpu* gpu() const { return dynamic_cast<Gpu*>(device.get()); }
  // The group for values in the device's memory.
  ProcessGroup& group() { return nccl ? *nccl : messages; }

  MemberId id;
  std::unique_ptr<Device> device;
  Mailbox mailbox;
  MessageGroup host_group;
  MessageGroup messages;
  std::unique_ptr<ParamStore> params;
  // Where parameter servers put the shards of a GPU worker.
  std::vector<float> host_shards;
  std::unique_ptr<BucketStore> buckets;  // Its share, if the job is sharded.
  std::unique_ptr<Exchange> exchange;
  std::unique_ptr<RemoteCoordinatorClient> coordinator;
  std::unique_ptr<Worker> worker;
  // The last member, so that no transfer is in flight when memory is freed.
  std::unique_ptr<ProcessGroup> nccl;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_WORKER_UNIT_H_
