// The transports of a job's processes, all in the test's own.

#ifndef SINGA_TEST_COMM_SMALL_JOB_H_
#define SINGA_TEST_COMM_SMALL_JOB_H_

#include <algorithm>
#include <chrono>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "comm/common.h"
#include "comm/zmq_transport.h"
#include "support/scratch_dir.h"

namespace singa {

enum class Route { kInproc, kIpc, kTcp };

inline void PrintTo(Route route, std::ostream* stream) {
  const char* const names[] = {"Inproc", "Ipc", "Tcp"};
  *stream << names[static_cast<int>(route)];
}

// Options for nodes 0 and 1, in one process or in two.
inline ZmqOptions OptionsFor(Route route) {
  ZmqOptions options;
  options.job_id = kJobId;
  options.node_ranks = {0, route == Route::kInproc ? 0 : 1};
  options.one_host = true;
  options.force_tcp = route == Route::kTcp;
  options.patience = kLong;
  return options;
}

struct SmallJob {
  explicit SmallJob(ZmqOptions options) : node_ranks(options.node_ranks) {
    options.socket_folder = folder.Path();
    for (; options.rank <= std::ranges::max(node_ranks); ++options.rank) {
      ranks.push_back(ZmqTransport::Listen(options));
      directions.push_back(ranks.back()->Directions());
    }
    for (const auto& rank : ranks) rank->Connect(directions);
  }

  ZmqTransport& Of(NodeId node) { return *ranks.at(node_ranks.at(node)); }

  // The next message at `at`. Throws if none comes.
  Message Next(NodeId at) {
    return Of(at).Receive(at, Transport::Clock::now() + kLong).value();
  }

  ScratchDir folder;
  std::vector<int> node_ranks;
  std::vector<std::unique_ptr<ZmqTransport>> ranks;
  std::vector<std::string> directions;
};

}  // namespace singa

#endif  // SINGA_TEST_COMM_SMALL_JOB_H_
