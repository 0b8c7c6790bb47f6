// What a transport provides to be put through delivery_test.cc.

#ifndef SINGA_TEST_COMM_DELIVERY_H_
#define SINGA_TEST_COMM_DELIVERY_H_

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <thread>
#include <vector>

#include "comm/common.h"
#include "comm/transport.h"

namespace singa {

// A job whose ranks are all in the test's process, or each in a process that
// runs the same test.
class TestJob {
 public:
  using Action = std::function<void(Transport&)>;

  virtual ~TestJob() = default;

  [[nodiscard]] virtual bool Has(NodeId node) const = 0;
  // The transport of a node that this process has.
  virtual Transport& Of(NodeId node) = 0;
  // The end of what errors call the node's process.
  [[nodiscard]] virtual std::string NameOf(NodeId node) = 0;
  // Every process calls Broadcast and Destroy. Broadcast is a barrier, and
  // gives all the value of the process that has `from`.
  virtual void Broadcast(NodeId from, int64_t& value) = 0;
  virtual void Destroy(int rank) = 0;

  // Acts in the process of `node`, and returns in all when that is done.
  void On(NodeId node, const Action& action) {
    if (Has(node)) action(Of(node));
    int64_t nothing = 0;
    Broadcast(node, nothing);
  }
  // Acts in the process of `node`, on a new thread.
  std::jthread OnNewThread(NodeId node, const Action& action) {
    return Has(node) ? std::jthread(action, std::ref(Of(node)))
                     : std::jthread();
  }
  // The next message at `at`. Throws if none comes.
  Message Next(NodeId at) {
    return Of(at).Receive(at, Transport::Clock::now() + kLong).value();
  }
};

struct Wire {
  std::string name;
  bool is_one_process = false;
  std::function<std::unique_ptr<TestJob>(const std::vector<int>& node_ranks,
                                         std::chrono::milliseconds patience)>
      start;
};

inline void PrintTo(const Wire& wire, std::ostream* stream) {
  *stream << wire.name;
}

class DeliveryTest : public testing::TestWithParam<Wire> {
 protected:
  [[nodiscard]] std::unique_ptr<TestJob> Start() const {
    return GetParam().start(node_ranks_, patience_);
  }

  std::vector<int> node_ranks_{0, GetParam().is_one_process ? 0 : 1};
  std::chrono::milliseconds patience_ = kLong;
};

// The tests of a sender that is far ahead, for ZeroMQ.
class FullQueueTest : public DeliveryTest {};
// The tests of Close, for wires between processes.
class CloseTest : public DeliveryTest {};

}  // namespace singa

#endif  // SINGA_TEST_COMM_DELIVERY_H_
