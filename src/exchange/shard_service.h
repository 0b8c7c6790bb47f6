// How rank 0 reads and writes the arrays that live only with their workers:
// tensor-parallel shards, and fixed arrays. Servers answer for buckets alike.

#ifndef SINGA_EXCHANGE_SHARD_SERVICE_H_
#define SINGA_EXCHANGE_SHARD_SERVICE_H_

#include <span>
#include <vector>

#include "exchange/bucket_store.h"
#include "exchange/mailbox.h"
#include "net/params/param_store.h"

namespace singa {

// Part of an array, as in ParamArrays. For a shard, `first` counts within the
// shard.
struct ArrayPlace {
  int param = 0;
  int slot = 0;
  int64_t first = 0;
};

// ReadShard and WriteShard are rank 0's end. `worker` is one of group 0, and
// must be paused.
void ReadShard(Mailbox& mailbox, int worker, const ArrayPlace& place,
               std::span<float> values);
void WriteShard(Mailbox& mailbox, int worker, const ArrayPlace& place,
                std::span<const float> values);
// Writes part of a whole fixed array to each of `workers`, and removes those
// that use another's memory.
void WriteFixed(Mailbox& mailbox, std::vector<int>& workers,
                const ArrayPlace& place, std::span<const float> values);

// Fills the fixed arrays that `store`, of a worker of another group, owns. Rank
// 0 answers each of its requests with RelayFixed, while group 0 is paused.
void FetchFixed(Mailbox& mailbox, ParamStore& store);
void RelayFixed(Mailbox& mailbox, const Message& request);

// The worker's end: answers `message` if it comes from one of the above, and
// returns whether it does.
bool ServeShard(Mailbox& mailbox, const Message& message, ParamStore& store);

struct BucketPart {
  int64_t bucket = 0;
  int slot = 0;
  int64_t first = 0, count = 0;
};
// Answers a kWrite or kRead, and returns what it was about.
BucketPart ServeBucket(Mailbox& mailbox, const Message& message,
                       BucketStore& store);

}  // namespace singa

#endif  // SINGA_EXCHANGE_SHARD_SERVICE_H_
