// What Transport promises. It is built into the tests of ZeroMQ and of MPI,
// which each name the wires to run it on.

#include "comm/delivery.h"

#include <gmock/gmock.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <thread>

#include "comm/zmq_sockets.h"

namespace singa {
namespace {

using namespace std::chrono_literals;
using Clock = Transport::Clock;
using testing::HasSubstr;

constexpr NodeId kOnlyNode1[] = {1};

std::vector<std::byte> Pattern(size_t size) {
  std::vector<std::byte> bytes(size);
  std::byte* data = bytes.data();
  for (size_t i = 0; i < size; ++i)
    data[i] = static_cast<std::byte>((i + size) % 251);
  return bytes;
}

bool HoldsPattern(const Message& message, size_t size) {
  return std::ranges::equal(message.payload, Pattern(size));
}

// Sends to node 1 until a send throws, and counts those that did not.
void Flood(Transport& transport, int64_t& sent) {
  static const std::vector<std::byte> payload = Pattern(1000);
  for (;; ++sent) transport.SendZeroCopy(1, {.number = sent}, payload);
}

TEST_P(DeliveryTest, CarriesEverySizeInOrderAndAligned) {
  std::vector<size_t> sizes(100);
  std::iota(sizes.begin(), sizes.end(), 0);
  sizes.insert(sizes.end(),
               {255, 256, 2048, 2049, 8191, 8192, 8193, 262144, 3000001, 1});
  std::vector<std::vector<std::byte>> lent;
  const auto job = Start();
  job->On(0, [&](Transport& transport) {
    for (const size_t size : sizes) {
      const Header header = {
          .from = 0, .kind = -3, .key = INT64_MIN, .number = std::ssize(lent)};
      transport.Send(1, header, Pattern(size));
      transport.SendZeroCopy(1, header, lent.emplace_back(Pattern(size)));
    }
  });
  job->On(1, [&](Transport& transport) {
    for (size_t i = 0; i < 2 * sizes.size(); ++i) {
      const Message message = job->Next(1);
      EXPECT_EQ(message.header.from, 0);
      EXPECT_EQ(message.header.kind, -3);
      EXPECT_EQ(message.header.key, INT64_MIN);
      ASSERT_EQ(message.header.number, i / 2);
      EXPECT_TRUE(HoldsPattern(message, sizes[i / 2])) << sizes[i / 2];
      EXPECT_EQ(reinterpret_cast<uintptr_t>(message.payload.data()) % 8, 0);
    }
    EXPECT_FALSE(transport.Receive(1, Clock::time_point::min()));
  });
}

TEST_P(DeliveryTest, LendDoesNotCopyWithinAProcess) {
  const std::vector<std::byte> bytes = Pattern(9);
  const std::span odd = std::span(bytes).subspan(1);
  const auto job = Start();
  job->On(0, [&](Transport& transport) {
    transport.SendZeroCopy(0, {}, odd);
    transport.Send(0, {}, odd);
    EXPECT_EQ(job->Next(0).payload.data(), odd.data());
    EXPECT_NE(job->Next(0).payload.data(), odd.data());
  });
}

TEST_P(DeliveryTest, LentMemoryMayChangeOnceAnswered) {
  constexpr int kRounds = 200;
  std::vector<int> values(5000);
  const auto job = Start();
  const std::jthread server = job->OnNewThread(1, [&](Transport& transport) {
    for (int round = 0; round < kRounds; ++round) {
      const Message request = job->Next(1);
      const std::span terms = request.As<int>();
      const int sum = std::accumulate(terms.begin(), terms.end(), 0);
      transport.Send(0, {.from = 1, .number = sum}, {});
    }
  });
  job->On(0, [&](Transport& transport) {
    for (int round = 0; round < kRounds; ++round) {
      std::ranges::fill(values, round);
      transport.SendZeroCopy(1, {}, std::as_bytes(std::span(values)));
      EXPECT_EQ(job->Next(0).header.number, 5000 * round);
    }
  });
}

TEST_P(DeliveryTest, KeepsTheOrderOfEachOfManyThreads) {
  constexpr int kThreads = 12;
  constexpr int kEach = 500;
  const auto job = Start();
  std::vector<std::jthread> senders(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    const NodeId from = thread % 2;
    senders[thread] =
        job->OnNewThread(from, [from, thread](Transport& transport) {
          for (int i = 0; i < kEach; ++i)
            transport.Send(1, {.from = from, .key = thread, .number = i},
                           Pattern(i));
        });
  }
  job->On(1, [&](Transport&) {
    std::vector<int> next(kThreads);
    for (int i = 0; i < kThreads * kEach; ++i) {
      const Message message = job->Next(1);
      ASSERT_EQ(message.header.number, next.at(message.header.key)++);
      ASSERT_TRUE(HoldsPattern(message, message.header.number));
    }
  });
}

TEST_P(DeliveryTest, ReceiveWaitsForItsDeadlineDespiteSignals) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  const auto job = Start();
  std::atomic<bool> done = false;
  const std::jthread noise =
      job->OnNewThread(1, [&, target = pthread_self()](Transport&) {
        for (; !done; std::this_thread::sleep_for(100us))
          pthread_kill(target, SIGUSR1);
      });
  job->On(1, [](Transport& transport) {
    const Clock::time_point deadline = Clock::now() + 50ms;
    EXPECT_FALSE(transport.Receive(1, deadline));
    EXPECT_GE(Clock::now(), deadline);
  });
  for (int i = 0; i < 300; ++i) {
    if (job->Has(0)) job->Of(0).Send(1, {.number = i}, {});
    if (job->Has(1)) {
      EXPECT_EQ(job->Next(1).header.number, i);
    }
  }
  done = true;
}

TEST_P(DeliveryTest, APastDeadlineStillTakesWhatIsThere) {
  Start()->On(1, [](Transport& transport) {
    EXPECT_FALSE(transport.Receive(1, Clock::time_point::min()));
    transport.Send(1, {.number = 5}, {});
    EXPECT_EQ(transport.Receive(1, {}).value().header.number, 5);
  });
}

TEST_P(DeliveryTest, InterruptWakesEveryReceiverAndLeavesSendsWorking) {
  node_ranks_.insert(node_ranks_.end(), {0, 0});
  const auto job = Start();
  {
    std::vector<std::jthread> sleepers;
    for (const NodeId node : {0, 2, 3}) {
      sleepers.push_back(job->OnNewThread(node, [node](Transport& transport) {
        EXPECT_THROW(transport.Receive(node, Clock::time_point::max()),
                     Interrupted);
      }));
    }
    job->On(1, [](Transport& transport) {
      EXPECT_FALSE(transport.Receive(1, Clock::now() + 20ms));
    });
    job->On(0, [](Transport& transport) { transport.Interrupt(); });
  }
  job->On(0, [&](Transport& transport) {
    transport.Send(0, {}, {});
    EXPECT_THROW(job->Next(0), Interrupted);
    transport.Send(1, {.number = 9}, {});
  });
  if (GetParam().is_one_process) return;
  job->On(1, [&](Transport&) { EXPECT_EQ(job->Next(1).header.number, 9); });
}

TEST_P(FullQueueTest, AFullQueueNamesThePeerAndLosesNothing) {
  patience_ = 100ms;
  const auto job = Start();
  int64_t sent = 0;
  job->On(0, [&](Transport& transport) {
    EXPECT_THAT(RunErrorOf([&] { Flood(transport, sent); }),
                HasSubstr(job->NameOf(1) + " has not taken"));
  });
  job->Broadcast(0, sent);
  EXPECT_GE(sent, kSendQueueLength);
  EXPECT_LT(sent, 2 * kSendQueueLength);
  job->On(1, [&](Transport&) {
    for (int64_t i = 0; i < sent; ++i) ASSERT_EQ(job->Next(1).header.number, i);
  });
  job->On(0,
          [](Transport& transport) { transport.Send(1, {.number = -1}, {}); });
  job->On(1, [&](Transport&) { EXPECT_EQ(job->Next(1).header.number, -1); });
}

TEST_P(FullQueueTest, ASenderWaitsForRoomUntilItIsInterrupted) {
  constexpr int kBeyondAnyQueue = 512;
  const int64_t length = kSendQueueLength;
  const auto job = Start();
  std::atomic<int64_t> sent = 0;
  const std::jthread sender = job->OnNewThread(0, [&](Transport& transport) {
    EXPECT_THROW(for (;; ++sent, sent.notify_one()) transport.Send(1, {}, {}),
                 Interrupted);
  });
  job->On(0, [&](Transport&) {
    for (int64_t seen = 0; seen < length; seen = sent) sent.wait(seen);
  });
  job->On(1, [&](Transport&) {
    for (int i = 0; i < length + kBeyondAnyQueue; ++i) job->Next(1);
  });
  job->On(0, [](Transport& transport) { transport.Interrupt(); });
}

TEST_P(DeliveryTest, ReceivedMessagesOutliveTheTransport) {
  std::vector<Message> messages;
  {
    const auto job = Start();
    for (const int64_t size : {8, 800, 80000}) {
      job->On(0, [&](Transport& transport) {
        transport.Send(1, {.number = size}, Pattern(size));
      });
      job->On(1, [&](Transport&) { messages.push_back(job->Next(1)); });
    }
  }
  for (const Message& message : messages)
    EXPECT_TRUE(HoldsPattern(message, message.header.number));
}

TEST_P(DeliveryTest, RefusesAnOversizedPayload) {
  Start()->On(0, [](Transport& transport) {
    const auto memory =
        std::make_unique_for_overwrite<std::byte[]>(kMaxPayloadBytes + 1);
    EXPECT_THAT(
        RunErrorOf([&] {
          transport.SendZeroCopy(1, {}, {memory.get(), kMaxPayloadBytes + 1});
        }),
        HasSubstr("over the limit of 256"));
  });
}

TEST_P(CloseTest, FlushesWhatIsQueued) {
  const auto job = Start();
  job->On(0, [](Transport& transport) {
    const std::vector<std::byte> payload = Pattern(100000);
    for (int i = 0; i < 100; ++i)
      transport.SendZeroCopy(1, {.number = i}, payload);
    transport.Close(kOnlyNode1, kLong);
  });
  job->On(1, [&](Transport&) {
    for (int i = 0; i < 100; ++i) ASSERT_EQ(job->Next(1).header.number, i);
  });
}

// The next two tests would hang if they failed.
TEST_P(CloseTest, GivesUpOnADeadPeer) {
  const auto job = Start();
  job->Destroy(1);
  job->On(0, [](Transport& transport) {
    transport.Send(1, {}, Pattern(10));
    transport.Close(kOnlyNode1, 50ms);
  });
}

TEST_P(CloseTest, WaitsOnlyForTheNamedNodes) {
  node_ranks_ = {0, 1, 2, 3};
  const auto job = Start();
  job->Destroy(2);
  for (const NodeId from : {0, 3})
    job->On(from,
            [](Transport& transport) { transport.Send(2, {}, Pattern(10)); });
  job->On(0, [](Transport& transport) {
    transport.Send(1, {.number = 4}, {});
    transport.Close(kOnlyNode1, 24h);
  });
  job->Destroy(3);
  job->On(1, [&](Transport&) { EXPECT_EQ(job->Next(1).header.number, 4); });
}

}  // namespace
}  // namespace singa
