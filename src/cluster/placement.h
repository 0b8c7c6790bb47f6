// Which host each rank of a job runs on.

#ifndef SINGA_CLUSTER_PLACEMENT_H_
#define SINGA_CLUSTER_PLACEMENT_H_

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace singa {

// A job's processes, as far as a supervisor needs to know them.
struct JobShape {
  [[nodiscard]] int ranks() const {
    return static_cast<int>(restart_groups.size());
  }

  // By rank, as RestartGroups gives them. An elastic job of several worker
  // groups has ranks for all the groups that it may grow to.
  std::vector<int> restart_groups{0};
  int worker_ranks = 1;  // The first ranks have workers, and need the data.
  // For an elastic job, the ranks that each line of the hostfile takes.
  int ranks_per_line = 0;
  // Whether the job is elastic and synchronous, so that it changes its number
  // of ranks.
  bool resizes = false;
};

// Ranks stay where they are for as long as their host is usable. Rank 0's host
// is kept even if it leaves the hostfile, since it has the workspace.
class Placement {
 public:
  using Warn = std::function<void(const std::string&)>;

  // `lines` are those of the hostfile. No host is usable yet.
  Placement(JobShape shape, std::vector<std::string> lines);

  [[nodiscard]] const JobShape& shape() const { return shape_; }
  [[nodiscard]] bool is_elastic() const { return shape_.ranks_per_line > 0; }
  [[nodiscard]] int size() const { return static_cast<int>(hosts_.size()); }
  // Empty for a rank that an elastic job does without.
  [[nodiscard]] const std::string& HostOf(int rank) const {
    return hosts_.at(rank);
  }
  // The ranks of a restart group, or for 0 those of the whole job.
  [[nodiscard]] std::vector<int> RanksOf(int restart_group) const;
  // The hosts that the job has, or would like to have.
  [[nodiscard]] std::set<std::string> WantedHosts() const;
  [[nodiscard]] bool NeedsData(const std::string& host) const {
    return is_elastic() || with_data_.contains(host);
  }

  void set_lines(std::vector<std::string> lines) { lines_ = std::move(lines); }
  void SetUsable(const std::string& host, bool is_usable);

  // Finds usable hosts for the ranks of a restart group, or leaves it out if
  // the job is elastic. Throws LostPeerError if a rank has nowhere to go.
  void Place(int restart_group, const Warn& warn);
  // Whether Place(0) would give a job that resizes other hosts.
  [[nodiscard]] bool IsOutdated() const;
  // A restart group that an elastic job has no room for any more, or 0.
  [[nodiscard]] int SurplusGroup() const;
  // A restart group that is left out, and that there is room for, or 0.
  [[nodiscard]] int FittingGroup() const;
  // A usable host that has no rank although the job has all its groups, or "".
  [[nodiscard]] std::string IdleHost() const;

 private:
  // For each usable host, the ranks that its lines take less those that it has.
  [[nodiscard]] std::map<std::string, int> Room() const;
  // The usable host with the most room, and of those the first in the hostfile.
  [[nodiscard]] std::string RoomiestHost(bool needs_data) const;
  [[nodiscard]] int TotalRoom() const;
  void Resize();

  JobShape shape_;
  std::vector<std::string> lines_;
  std::vector<std::string> hosts_;  // By rank.
  std::set<std::string> usable_, with_data_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_PLACEMENT_H_
