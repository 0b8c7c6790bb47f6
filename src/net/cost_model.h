// Predicts the time of a training step from its FLOP, bytes and messages.
// docs/partitioning.md has the model and its constants.

#ifndef SINGA_NET_COST_MODEL_H_
#define SINGA_NET_COST_MODEL_H_

#include <map>
#include <tuple>
#include <vector>

#include "config/topology.h"
#include "net/plan.h"
#include "net/traffic.h"

namespace singa {

// It reads nothing but the job, so every process of a job predicts the same.
class CostModel {
 public:
  // `train` is the whole training net. It and `table` must outlive this.
  CostModel(const JobProto& job, const Topology& topology, const Plan& train,
            const ParamTable& table);

  [[nodiscard]] double worker_gflops() const { return speed_.flop / 1e9; }
  double Seconds(const NetSplit& splits);

 private:
  // Of one worker, per second.
  struct Speeds {
    double flop = 0;
    double memory = 0;  // Bytes that its kernels read or write.
  };
  // Of a whole layer, forward and backward.
  struct Effort {
    double flop = 0;
    double value_bytes = 0;
    double weight_bytes = 0;
    int sums = 0;  // Over the batch.
  };
  // What something takes of a worker's time, and of its process's link.
  struct Load {
    double work = 0;
    double link = 0;
  };

  [[nodiscard]] double ComputeSeconds(int layer, const LayerSplit& split) const;
  Load LoadOf(const Reshard& reshard);
  // Each of `workers` in each group has `values` of a parameter: the same, or
  // if `in_shards` its own.
  [[nodiscard]] Load LoadOfUpdate(double values, int workers,
                                  bool in_shards) const;

  const Topology topology_;
  const std::vector<LayerSummary>& layers_;
  const ParamTable& table_;
  Speeds speed_;
  double link_;        // Bytes a second, each way.
  double wire_bytes_;  // For each value that may be rounded.
  int together_;       // The workers of a group that share a process.
  double latency_;     // Of a message between two workers.
  std::vector<Effort> efforts_;
  std::map<std::tuple<Shape, Sharding, Sharding>, Traffic> traffic_;
};

}  // namespace singa

#endif  // SINGA_NET_COST_MODEL_H_
