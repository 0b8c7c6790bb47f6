// The kinds of message between the nodes of a job. Each comment gives the two
// ends, then what Header::key, Header::number and the payload hold.
// Gradients, weights, changes and kValues may be bfloat16, which their size
// tells.

#ifndef SINGA_EXCHANGE_PROTOCOL_H_
#define SINGA_EXCHANGE_PROTOCOL_H_

#include <cstdint>

namespace singa {

// A rank refuses to work with a rank of another protocol version. Raise it with
// any change.
inline constexpr int kProtocolVersion = 8;

enum class MessageKind : int32_t {
  // Worker to worker of its group: float64 terms of a sum, or the sum.
  kTerms,
  // Worker to worker of its group: -, -, the next values of an exchange in the
  // net. Before the job starts, a GPU's identity, or the id of an NCCL group.
  kValues,

  // Worker to server: bucket, step, the bucket's gradient unless the server is
  // on a GPU and fetches it. Worker to worker: -, -, a reduce-scatter's slice.
  kGradient,
  // A group's first worker to server. Asks for kWeights of every bucket.
  kFetch,
  // Server to each replica of a group, in answer to its gradients or kFetch:
  // group * buckets + bucket, the bucket's version, its values. There are no
  // values for a replica that the server updates in place. Worker to worker:
  // -, -, an all-gather's slice.
  kWeights,

  // Server to the bucket's master: bucket, the updates in the change, its
  // change since the last kChange.
  kChange,
  // The answer to kChange: bucket, -, the master's values with that change.
  kMerged,
  // With local steps, a worker sends a server kFetch, kChange and these two for
  // single buckets, and changes and kMerged are quantised differences.
  kLastChange,  // Is answered by kServed.
  kHurry,       // Asks for the kMerged now, without the groups that are late.

  // Rank 0 to server, or to a paused worker that stands in for one: (slot *
  // buckets + bucket) * step + first value, the
  // version, values.
  kWrite,
  // Rank 0 to server: the key of kWrite, how many values.
  kRead,
  // Rank 0 to server. Asks for one kChange and kMerged of every bucket.
  kSyncServerGroups,
  // Rank 0 to a paused worker: 3 * parameter + slot, first value, values of its
  // shard or of a fixed array.
  kWriteShard,
  // As kWriteShard, but the payload is an int64 that says how many values. A
  // worker of another group sends it to rank 0 after kBegin, for the fixed
  // arrays of its counterpart in group 0.
  kReadShard,
  // Rank 0's monitor to rank 0, and rank 0 to server: a rank that is given up,
  // and from the monitor the latest generation that is meant.
  kLost,
  // A restarted rank to rank 0: -, its generation, its directions. Rank 0 to
  // server: that rank, -, its directions.
  kRejoin,
  // The answer to the seven kinds from kWrite to kRejoin, from a server or a
  // worker: 1 if another worker fills the fixed arrays of this one, -, the
  // values that were to be read.
  kServed,

  // Rank 0 to rank: -, -, a JobManifest.
  kManifest,
  // Rank to rank 0, once it has its memory and threads: -, its generation.
  kPrepared,
  // Rank 0 to rank. From now on a signal is to stop the job in good order. A
  // rank that the job cannot go on without sends it back.
  kStarted,
  // Rank 0 to rank: the signal that stopped the job, or 0.
  kEnd,

  // Rank 0 to worker: -, -, its group's state.
  kBegin,
  // A group's first worker to rank 0: -, -, its state. If the group is lost, it
  // goes on from there, provided that the next report came.
  kRejoinPoint,
  // A group's first worker to rank 0: -, -, a report.
  kReport,
  // Rank 0 to a group's first worker. Asks for a kBarrier after this step.
  kPause,
  // Precedes kBarrier and kRelease: -, -, the statistics of the ParamLayout.
  kStatistics,
  // A group's first worker to rank 0: -, -, a BarrierRequest.
  kBarrier,
  // The answer to kBarrier, to each worker of the group: whether to go on.
  kRelease,
  // Worker to rank 0, last of all: the signal that its process received, or 0.
  kLeft,
  // Rank 0's checkpoint writer to its main thread: a checkpoint is due by the
  // clock, or has failed.
  kAlarm,

  // Rank 0's archive to another: a serial number, a CopyVerb, what that takes.
  kCopyRequest,
  // The answer to kCopyRequest: its serial number, a CopyOutcome, what the verb
  // gives or why not.
  kCopyAnswer,

  // Monitor to monitor: a signal or 0, whether any thread has worked since the
  // last heartbeat, and if none has, text that says who waits.
  kHeartbeat,
  // Rank to monitor: -, -, a wire::Failure.
  kAbort,
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_PROTOCOL_H_
