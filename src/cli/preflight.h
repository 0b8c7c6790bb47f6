// The checks that singa-run.sh makes on each host before it gets a rank.

#ifndef SINGA_CLI_PREFLIGHT_H_
#define SINGA_CLI_PREFLIGHT_H_

#include <map>
#include <string>
#include <vector>

#include "config/job.h"
#include "proto/launch.pb.h"

namespace singa {

// The files and folders that a worker of `job` reads when it trains.
std::vector<std::string> DataPaths(const Job& job);

// Runs on the host.
wire::Preflight::Result CheckHost(const wire::Preflight& preflight);

// Runs in the supervisor, and compares each host's data with that of the first
// to answer.
class PreflightJudge {
 public:
  std::vector<std::string> Problems(const wire::Preflight& preflight,
                                    const wire::Preflight::Result& result);

 private:
  // By path, a host and the size there.
  std::map<std::string, std::pair<std::string, int64_t>> first_seen_;
};

}  // namespace singa

#endif  // SINGA_CLI_PREFLIGHT_H_
