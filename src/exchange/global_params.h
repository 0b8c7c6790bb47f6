// The job's model as rank 0 sees it, to load it and to save it.

#ifndef SINGA_EXCHANGE_GLOBAL_PARAMS_H_
#define SINGA_EXCHANGE_GLOBAL_PARAMS_H_

#include <memory>
#include <span>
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
class GlobalParams : public ParamArrays {
 public:
  // Makes the GlobalParams of workers that all update the arrays of `store`.
  static std::unique_ptr<GlobalParams> OfStore(const ParamTable& table,
                                               Mailbox& mailbox, int workers,
                                               ParamStore& store);
  // Makes the GlobalParams of parameter servers, or of the workers that stand
  // in for them. It writes to every server group, giving what it writes the
  // version `updates`, and reads from the first.
  static std::unique_ptr<GlobalParams> OfServers(const ParamTable& table,
                                                 Mailbox& mailbox, int workers,
                                                 const Buckets& buckets,
                                                 int64_t updates);

  void Read(int param, int slot, int64_t first,
            std::span<float> values) const final;
  void Write(int param, int slot, int64_t first,
             std::span<const float> values) final;

  // From now on h changes its sign on the way in and out. See NegatesMomentum.
  void NegateMomentum() { negates_momentum_ = true; }

  // Gives all server groups the same weights, with every update in them.
  virtual void SyncServerGroups() {}
  // Gives group 0 the outer weights of local steps, once all groups are done.
  void AdoptOuterWeights();

  // The ParamLayout's buffer of that name.
  [[nodiscard]] std::span<float> statistics() { return statistics_; }
  // Whether any array is fixed. Write gives those only to group 0.
  [[nodiscard]] bool HasFixed() const;

 protected:
  GlobalParams(const ParamTable& table, Mailbox& mailbox, int workers);

  Mailbox& mailbox_;

 private:
  // ReadTrained and WriteTrained reach every trained array but the shards that
  // live only with their workers.
  virtual void ReadTrained(int owner, const ArrayPlace& place,
                           std::span<float> values) const = 0;
  virtual void WriteTrained(int owner, const ArrayPlace& place,
                            std::span<const float> values) = 0;

  // Whether the shards of `param` are on the servers.
  [[nodiscard]] bool IsServed(const StoredParam& param) const {
    return param.trained() && mailbox_.nodes().topology().serves_shards();
  }

  const ParamTable& table_;
  ParamLayout layout_;
  std::vector<float> statistics_;
  // The workers of group 0 that may have the whole fixed arrays in own memory.
  std::vector<int> owners_;
  bool negates_momentum_ = false;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_GLOBAL_PARAMS_H_
