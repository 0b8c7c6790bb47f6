// Runs delivery_test.cc on each of ZeroMQ's routes.

#include "comm/delivery.h"
#include "comm/small_job.h"

namespace singa {
namespace {

class ZmqJob final : public TestJob {
 public:
  explicit ZmqJob(const ZmqOptions& options) : job_(options) {}

  [[nodiscard]] bool Has(NodeId /*node*/) const override { return true; }
  Transport& Of(NodeId node) override { return job_.Of(node); }
  [[nodiscard]] std::string NameOf(NodeId node) override {
    return job_.Of(node).Address() + ")";
  }
  void Broadcast(NodeId /*from*/, int64_t& /*value*/) override {}
  void Destroy(int rank) override { job_.ranks.at(rank).reset(); }

 private:
  SmallJob job_;
};

Wire WireOf(Route route) {
  return {testing::PrintToString(route), route == Route::kInproc,
          [route](const std::vector<int>& node_ranks,
                  std::chrono::milliseconds patience) {
            ZmqOptions options = OptionsFor(route);
            options.node_ranks = node_ranks;
            options.patience = patience;
            return std::make_unique<ZmqJob>(options);
          }};
}

INSTANTIATE_TEST_SUITE_P(, DeliveryTest,
                         testing::Values(WireOf(Route::kInproc),
                                         WireOf(Route::kIpc),
                                         WireOf(Route::kTcp)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, FullQueueTest,
                         testing::Values(WireOf(Route::kInproc),
                                         WireOf(Route::kIpc),
                                         WireOf(Route::kTcp)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, CloseTest,
                         testing::Values(WireOf(Route::kIpc),
                                         WireOf(Route::kTcp)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace singa
