// Brings the processes of a job together.

#ifndef SINGA_TRAIN_DISTRIBUTED_RENDEZVOUS_H_
#define SINGA_TRAIN_DISTRIBUTED_RENDEZVOUS_H_

#include <memory>
#include <string>
#include <vector>

#include "cluster/membership.h"
#include "comm/transport.h"
#include "config/job.h"
#include "exchange/node_map.h"
#include "train/support/devices.h"

namespace singa {

struct Rendezvous {
  std::unique_ptr<Transport> transport;  // Connected to all ranks.
  Transport* mpi = nullptr;              // The transport, if it is MPI's.
  std::string address;                   // The address of this process.
  std::string directions;                // For Transport::Readmit.
  // Each rank's name, such as "rank 1 (pid 4711 on node7)".
  std::vector<std::string> names;
  // The job's processes on this machine that have workers, or 1 if none has.
  int worker_processes_here = 1;
  // A launcher may bind each process to CPUs of its own.
  CpuSharers cpu_sharers;
  // The workers that lower ranks have on this machine.
  int workers_before = 0;
};

// Listens on `host`, and sleeps until all ranks have come. Throws InputError if
// they differ in their job or their protocol, and on every rank the error of
// one that cannot listen.
Rendezvous MeetPeers(const Job& job, const NodeMap& nodes,
                     const std::string& host, Membership& membership);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_RENDEZVOUS_H_
