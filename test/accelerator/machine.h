// What the simulated GPUs of a process share.

#ifndef SINGA_TEST_ACCELERATOR_MACHINE_H_
#define SINGA_TEST_ACCELERATOR_MACHINE_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "accelerator/memory.h"

namespace singa::simulated {

inline constexpr int kGpus = 4;

// An injected fault, which happens at one turn, counted from 1. 0 is never.
class InjectedFault {
 public:
  void set_turn(int64_t turn) { turns_left_ = turn; }
  // Counts one turn, and returns whether the fault happens in it.
  bool Fires() { return --turns_left_ == 0; }

 private:
  std::atomic<int64_t> turns_left_ = 0;
};

// One GPU, whatever the number of streams on it.
struct Card {
  InjectedFault refused_allocation;
  InjectedFault failing_kernel;
  InjectedFault hanging_sum;
  // After a failing kernel the GPU computes nothing, and every wait throws.
  std::atomic<bool> broken = false;
  std::array<std::atomic<bool>, kGpus> reaches{};  // Peer access, by GPU.
};

struct Counts {
  // Bytes: from the host, to it, straight between GPUs, and in a group's calls.
  std::atomic<int64_t> up = 0, down = 0, peer = 0, summed = 0;
  std::atomic<int64_t> replays = 0;
  std::atomic<int64_t> launches = 0;  // Kernels run outside a replay.
};

struct Machine {
  bool has_peer_access = true;
  int64_t capacity = 0;  // The bytes of memory of each GPU.
  std::array<Card, kGpus> cards;
  Memory memory;
  Counts counts;
  std::atomic<unsigned> streams = 0;  // A count that seeds the next stream.
};

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_MACHINE_H_
