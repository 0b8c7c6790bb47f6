// Keeps a parameter server's buckets in step with those of the other server
// groups.

#ifndef SINGA_EXCHANGE_SERVER_GROUP_SYNC_H_
#define SINGA_EXCHANGE_SERVER_GROUP_SYNC_H_

#include <cstdint>
#include <map>
#include <vector>

#include "exchange/bucket_store.h"
#include "exchange/mailbox.h"

namespace singa {

// Each bucket has a master in one group. The others send it what they have
// changed, and take its values with whatever they changed in the meantime. So
// every update reaches every group exactly once.
//
// Groups that train apart correct the same errors, so the sum of their changes
// overshoots. With compensation, a change counts by its share of the updates
// that were made in all groups meanwhile.
class ServerGroupSync {
 public:
  // `mailbox` and `bucket_store` are those of `self`.
  ServerGroupSync(Mailbox& mailbox, MemberId self, BucketStore& bucket_store,
                  int64_t sync_freq, const UpdateRule& rule);

  // Takes part of a bucket's weights, just written, as known to all groups.
  void NoteWritten(int64_t bucket, int64_t first, int64_t count);
  void NoteUpdate(int64_t bucket);
  // Sends every change now, and tells rank 0 when all are answered. The workers
  // must be paused.
  void Flush();

  void OnChange(const Message& message);
  void OnMerged(const Message& message);

 private:
  // The state of a bucket whose master is elsewhere.
  struct Follower {
    std::vector<float> shared;  // The weights, less the changes not yet sent.
    std::vector<float> change;  // Lent to the master while `awaits_merge`.
    int64_t unsent = 0;         // Updates since the last kChange.
    bool awaits_merge = false;
    bool due = false;
  };

  // The updates that a bucket has had at its master, from any group.
  struct Master {
    int64_t updates = 0;
    std::map<NodeId, int64_t> answered_at;  // `updates` at each last kMerged.
  };

  [[nodiscard]] int MasterGroup(int64_t bucket) const;
  void SendChangeIfDue(int64_t bucket, Follower& follower);
  // Counts the updates of a kChange, and returns the factor on its values.
  float WeighChange(const Header& header);
  void AnswerFlush();

  Mailbox& mailbox_;
  MemberId self_;
  BucketStore& bucket_store_;
  int64_t sync_freq_;
  UpdateRule rule_;
  std::map<int64_t, Follower> followers_;
  std::map<int64_t, Master> masters_;
  int64_t pending_merges_ = 0;  // How many buckets await a kMerged.
  bool flushing_ = false;
  std::vector<float> scratch_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SERVER_GROUP_SYNC_H_
