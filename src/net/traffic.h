// What a split of a training net makes its workers send to each other.

#ifndef SINGA_NET_TRAFFIC_H_
#define SINGA_NET_TRAFFIC_H_

#include <cstdint>
#include <vector>

#include "net/split.h"

namespace singa {

// Of one Reshard, in one direction. Counts are values.
struct Traffic {
  // `together` neighbouring workers share a process.
  static Traffic Of(const Reshard& reshard, int together);

  int64_t between_processes = 0;
  int64_t busiest_link = 0;    // The most that one process sends, or receives.
  int64_t busiest_worker = 0;  // The same for one worker, wherever it goes.
  int peers = 0;               // The most that one worker exchanges with.
};

// A Reshard of a training step.
struct StepReshard {
  Reshard reshard;
  int layer = 0;  // The first that reads the value, or that has the statistic.
  bool returns = false;  // Whether a gradient goes the other way.
};

// In net order, each once. `layers` have been lowered.
std::vector<StepReshard> ReshardsOfStep(const std::vector<LayerSummary>& layers,
                                        const NetSplit& splits);

}  // namespace singa

#endif  // SINGA_NET_TRAFFIC_H_
