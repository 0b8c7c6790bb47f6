// Tells when backward has made all of a chunk's gradient.

#ifndef SINGA_EXCHANGE_CHUNK_COUNTDOWN_H_
#define SINGA_EXCHANGE_CHUNK_COUNTDOWN_H_

#include <cstdint>
#include <map>
#include <vector>

#include "exchange/chunks.h"

namespace singa {

class ChunkCountdown {
 public:
  ChunkCountdown(const Chunks& chunks, int worker) : learners_(chunks.size()) {
    for (const TrainedArray& array : chunks.arrays()) {
      if (!array.IsOf(worker)) continue;
      const Chunks::Range range = chunks_of_[array.param] =
          chunks.ChunksOf(array);
      for (int64_t chunk = range.first; chunk < range.end; ++chunk)
        learners_[chunk] += array.learns != 0 ? 1 : 0;
    }
  }

  [[nodiscard]] Chunks::Range ChunksOf(int param) const {
    return chunks_of_.at(param);
  }
  // Whether any gradient reaches the chunk. If none does, it is never whole.
  [[nodiscard]] bool Learns(int64_t chunk) const {
    return learners_[chunk] > 0;
  }

  void BeginStep() { missing_ = learners_; }
  // Calls whole(chunk) for each that the gradient of `param` completes.
  void Offer(int param, const auto& whole) {
    const Chunks::Range range = ChunksOf(param);
    for (int64_t chunk = range.first; chunk < range.end; ++chunk) {
      if (--missing_[chunk] == 0) whole(chunk);
    }
  }

 private:
  std::map<int, Chunks::Range> chunks_of_;  // By parameter.
  // By chunk: its parameters that get a gradient, and those that have none yet.
  std::vector<int> learners_, missing_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_CHUNK_COUNTDOWN_H_
