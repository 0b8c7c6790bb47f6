// The job's model as rank 0 sees it, to load it and to save it.

#ifndef SINGA_EXCHANGE_GLOBAL_PARAMS_H_
#define SINGA_EXCHANGE_GLOBAL_PARAMS_H_

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "exchange/buckets.h"
#include "exchange/mailbox.h"
#include "exchange/shard_service.h"
#include "net/params/param_layout.h"
#include "net/params/param_store.h"

namespace singa {

// The whole model, for use only while no worker trains. It holds the statistics
// itself, and passes the others through a part at a time, so it never holds the
// model. Its arrays are whole, wherever their shards are. `mailbox` is rank
// 0's, and it and `table` must outlive this object. The first `workers` of each
// group have work.
class GlobalParams final : public ParamArrays {
 public:
  // The trained arrays are in `store`, if all workers update that one. If it is
  // null they are with the servers, or the workers that stand in for them:
  // Write reaches every server group, and gives it the version `updates`, and
  // Read the first.
  GlobalParams(const ParamTable& table, Mailbox& mailbox, int workers,
               const Buckets& buckets, int64_t updates, ParamStore* store);

  void Read(int param, int slot, int64_t first,
            std::span<float> values) const override;
  void Write(int param, int slot, int64_t first,
             std::span<const float> values) override;

  // From now on h changes its sign on the way in and out. See NegatesMomentum.
  void NegateMomentum() { negates_momentum_ = true; }

  // Gives all server groups the same weights, with every update in them.
  void SyncServerGroups();
  // Gives group 0 the outer weights of local steps, once all groups are done.
  void AdoptOuterWeights();

  // The ParamLayout's buffer of that name.
  [[nodiscard]] std::span<float> statistics() { return statistics_; }
  // Whether any array is fixed. Write gives those only to group 0.
  [[nodiscard]] bool HasFixed() const;

 private:
  // ReadTrained and WriteTrained reach every trained array but the shards that
  // live only with their workers.
  void ReadTrained(int owner, const ArrayPlace& place,
                   std::span<float> values) const;
  void WriteTrained(int owner, const ArrayPlace& place,
                    std::span<const float> values);
  // Calls visit(holders, key, part of `values`) for each bucket touched.
  void ForEachPart(int owner, const ArrayPlace& place, auto values,
                   const auto& visit) const;

  // Whether the shards of `param` are on the servers.
  [[nodiscard]] bool IsServed(const StoredParam& param) const {
    return param.trained() && mailbox_.nodes().topology().serves_shards();
  }

  const ParamTable& table_;
  Mailbox& mailbox_;
  const Buckets& buckets_;
  Buckets outer_;  // As the servers of local steps have them.
  int64_t updates_;
  ParamStore* store_;
  std::map<std::pair<int, int>, int64_t> firsts_;  // By owner and parameter.
  ParamLayout layout_;
  std::vector<float> statistics_;
  // The workers of group 0 that may have the whole fixed arrays in own memory.
  std::vector<int> owners_;
  bool negates_momentum_ = false;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_GLOBAL_PARAMS_H_
