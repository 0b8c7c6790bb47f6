// A worker's end of its conversation with the Coordinator.

#ifndef SINGA_TRAIN_DISTRIBUTED_REMOTE_COORDINATOR_CLIENT_H_
#define SINGA_TRAIN_DISTRIBUTED_REMOTE_COORDINATOR_CLIENT_H_

#include <cstdint>

#include "exchange/bucket_store.h"
#include "exchange/mailbox.h"
#include "net/params/param_store.h"
#include "train/loop/coordinator_client.h"

namespace singa {

class RemoteCoordinatorClient final : public CoordinatorClient {
 public:
  // `mailbox` is that of `self`. The statistics of `store` go along
  // with each BarrierRequest, and come back with the release. While the worker
  // waits, rank 0 may read and write its shards and fixed arrays, and any
  // `buckets`.
  RemoteCoordinatorClient(const JobProto& job, Mailbox& mailbox, MemberId self,
                          ParamStore& store, BucketStore* buckets)
      : job_(job),
        mailbox_(mailbox),
        self_(self),
        store_(store),
        buckets_(buckets) {}

  // Sleeps until the job starts, and the store has the fixed arrays that it
  // owns.
  GroupState AwaitStart();
  // Sends the worker's last message. `signal` is what its process has received,
  // or 0.
  void Leave(int signal);

  void Publish(const Report& report) override;
  void SetRejoinPoint(const GroupState& state) override;
  bool PauseRequested(int64_t step) override;
  void RequireAlive() override { mailbox_.RequireAlive(); }
  bool Barrier(const BarrierRequest& request) override;

 private:
  // The next message of `kind` from the coordinator.
  Message Await(MessageKind kind);

  const JobProto& job_;
  Mailbox& mailbox_;
  MemberId self_;
  ParamStore& store_;
  BucketStore* buckets_;
  bool admitted_ = false;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_REMOTE_COORDINATOR_CLIENT_H_
