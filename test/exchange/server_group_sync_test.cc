#include "exchange/server_group_sync.h"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "device/cpu/cpu_device.h"
#include "exchange/one_process.h"
#include "optim/staleness.h"

namespace singa {
namespace {

constexpr int kServerGroups = 3;
constexpr float kStart = 1000;

// Server groups of one server each, whose every move the test chooses.
class ServerGroups {
 public:
  explicit ServerGroups(int64_t sync_freq, bool compensates = false)
      : process_({.worker_groups = kServerGroups,
                  .workers_per_process = kServerGroups,
                  .server_groups = kServerGroups,
                  .servers_per_process = kServerGroups,
                  .compensates_staleness = compensates}) {
    for (int group = 0; group < kServerGroups; ++group) {
      Member& member = members_.emplace_back(process_.network, group, buckets_,
                                             *device_, sync_freq);
      for (int64_t bucket = 0; bucket < buckets(); ++bucket) {
        const std::span<float> weights = member.bucket_store.Values(bucket);
        std::fill(weights.begin(), weights.end(), kStart);
        member.sync.NoteWritten(bucket, 0, std::ssize(weights));
      }
    }
  }
  ServerGroups(const ServerGroups&) = delete;
  ServerGroups& operator=(const ServerGroups&) = delete;
  ~ServerGroups() { process_.network.transport.Close({}, {}); }

  [[nodiscard]] int64_t buckets() const { return buckets_.size(); }

  // A bucket's first and last weight, which are the only ones that change.
  [[nodiscard]] std::pair<float, float> Ends(int group, int64_t bucket) const {
    const std::span<float> weights =
        members_[group].bucket_store.Values(bucket);
    return {weights.front(), weights.back()};
  }

  void Update(int group, int64_t bucket, float change) {
    members_[group].bucket_store.Values(bucket).front() += change;
    members_[group].bucket_store.Values(bucket).back() -= change;
    members_[group].sync.NoteUpdate(bucket);
  }

  // Returns false if the group has no message.
  bool Deliver(int group) {
    const auto message = process_.network.transport.Receive(
        process_.nodes.Server({group, 0}), {});
    if (!message) return false;
    ServerGroupSync& sync = members_[group].sync;
    KindOf(*message) == MessageKind::kChange ? sync.OnChange(*message)
                                             : sync.OnMerged(*message);
    return true;
  }

  void DeliverAll() {
    for (bool any = true; std::exchange(any, false);) {
      for (int group = 0; group < kServerGroups; ++group) any |= Deliver(group);
    }
  }

  // Returns how many groups have told rank 0 that they are done.
  int Flush() {
    for (Member& member : members_) member.sync.Flush();
    DeliverAll();
    int answers = 0;
    while (process_.network.transport.Receive(NodeMap::Main(0), {})) ++answers;
    return answers;
  }

 private:
  struct Member {
    Member(const Network& network, int group, const Buckets& buckets,
           Device& device, int64_t sync_freq)
        : mailbox(network, network.nodes.Server({group, 0})),
          bucket_store(buckets, 0, {}, device, {}),
          sync(mailbox, {group, 0}, bucket_store, sync_freq, {}) {}

    Mailbox mailbox;
    BucketStore bucket_store;
    ServerGroupSync sync;
  };

  OneProcess process_;
  // One bucket for each group to be master of.
  Buckets buckets_{ArraysOf({50000}), 1};
  std::unique_ptr<Device> device_ = MakeCpuDevice(1);
  std::deque<Member> members_;
};

std::pair<float, float> EndsAfter(float changes) {
  return {kStart + changes, kStart - changes};
}

TEST(ServerGroupSyncTest, EveryUpdateReachesEveryGroupOnceInAnyOrder) {
  for (const int sync_freq : {1, 2, 7, 1000}) {
    SCOPED_TRACE(sync_freq);
    std::mt19937 random(sync_freq);
    ServerGroups groups(sync_freq);
    ASSERT_EQ(groups.buckets(), kServerGroups);
    std::vector<float> changes(groups.buckets());
    for (int pause = 0; pause < 3; ++pause) {
      for (int move = 0; move < 200; ++move) {
        const auto group = static_cast<int>(random() % kServerGroups);
        if (random() % 3 == 0) {
          groups.Deliver(group);
          continue;
        }
        const auto bucket = static_cast<int64_t>(random() % changes.size());
        const auto change = static_cast<float>(1 + random() % 100);
        groups.Update(group, bucket, change);
        changes[bucket] += change;
      }
      // The first flush brings every change to its master.
      EXPECT_EQ(groups.Flush(), kServerGroups);
      EXPECT_EQ(groups.Flush(), kServerGroups);
      for (int group = 0; group < kServerGroups; ++group) {
        for (int64_t bucket = 0; bucket < groups.buckets(); ++bucket)
          EXPECT_EQ(groups.Ends(group, bucket), EndsAfter(changes[bucket]));
      }
    }
  }
}

// Group 0 is the master of bucket 0.
TEST(ServerGroupSyncTest, AGroupSendsItsChangeAfterSyncFreqUpdates) {
  ServerGroups groups(3);
  groups.Update(0, 0, 100);
  for (int update = 1; update <= 7; ++update) {
    groups.Update(1, 0, 1);
    groups.DeliverAll();
    const int sent = update - update % 3;
    EXPECT_EQ(groups.Ends(0, 0), EndsAfter(100 + sent));
    EXPECT_EQ(groups.Ends(1, 0), EndsAfter((sent > 0 ? 100 : 0) + update));
    EXPECT_EQ(groups.Ends(2, 0), EndsAfter(0));
  }
}

TEST(ServerGroupSyncTest, AChangeCountsByItsShareOfTheUpdatesMeanwhile) {
  ServerGroups groups(1, /*compensates=*/true);
  for (int update = 0; update < 3; ++update) groups.Update(0, 0, 100);
  for (const float wanted : {300 + 2, 300 + 2 + 8}) {
    groups.Update(1, 0, 8);
    groups.DeliverAll();
    EXPECT_EQ(groups.Ends(1, 0), EndsAfter(wanted));
  }
}

TEST(ServerGroupSyncTest, AdamsChangesCountMoreUpToTwiceTheirShare) {
  const UpdateRule adam{.kind = UpdateRule::Kind::kAdamW};
  EXPECT_FLOAT_EQ(ChangeFactor(adam, 1), 1);
  EXPECT_FLOAT_EQ(ChangeFactor(adam, 0.49F), 0.7F);
  EXPECT_FLOAT_EQ(ChangeFactor(adam, 0.0625F), 0.125F);
}

TEST(ServerGroupSyncTest, UpdatesMadeWhileAnAnswerIsAwaitedFollowIt) {
  ServerGroups groups(1);
  for (int update = 0; update < 5; ++update) groups.Update(1, 0, 1);
  EXPECT_TRUE(groups.Deliver(0));
  EXPECT_FALSE(groups.Deliver(0)) << "questions have piled up";
  EXPECT_EQ(groups.Ends(0, 0), EndsAfter(1));
  groups.DeliverAll();
  EXPECT_EQ(groups.Ends(0, 0), EndsAfter(5));
  EXPECT_EQ(groups.Ends(1, 0), EndsAfter(5));
}

}  // namespace
}  // namespace singa
