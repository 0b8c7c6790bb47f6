#include "train/distributed/rendezvous.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/affinity.h"
#include "base/namespace_id.h"
#include "cluster/failure.h"
#include "comm/zmq_transport.h"
#include "config/fields.h"
#include "exchange/protocol.h"
#include "mpi/mpi_transport.h"
#include "train/distributed/launched_job.h"

namespace singa {
namespace {

using wire::Card;

// Hashes the job by top-level field, so that a difference can be named.
// Comments, spacing and the order of fields do not count.
void AddDigests(const JobProto& job, Card& card) {
  for (const Field* field : SetFields(job)) {
    const int values = field->is_repeated()
                           ? JobProto::GetReflection()->FieldSize(job, field)
                           : 1;
    for (int i = 0; i < values; ++i) {
      std::string text;
      google::protobuf::TextFormat::PrintFieldValueToString(
          job, field, field->is_repeated() ? i : -1, &text);
      uint64_t& digest = (*card.mutable_job())[field->name()];
      digest = XXH3_64bits_withSeed(text.data(), text.size(), digest);
    }
  }
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

ZmqOptions OptionsOf(const ClusterProto& cluster, const NodeMap& nodes,
                     const std::string& host, const Membership& membership) {
  ZmqOptions options;
  options.job_id = membership.info().job_id();
  options.rank = membership.rank();
  options.generation = membership.info().generation();
  options.encrypt = cluster.encrypt();
  options.job_key = membership.info().key();
  options.node_ranks = nodes.ranks();
  options.host = host;
  options.one_host = membership.info().one_host();
  options.force_tcp = cluster.transport() == kTcp;
  if (cluster.has_start_port()) options.start_port = cluster.start_port();
  if (nodes.topology().processes() > 1)
    options.socket_folder = membership.info().private_folder();
  options.patience = Timeout(cluster);
  return options;
}

Card ReadCard(const std::string& text, int rank) {
  Card card;
  if (card.ParseFromString(text) && card.protocol() == kProtocolVersion)
    return card;
  throw InputError(
      fmt::format("rank {} runs another version of singa; put the same "
                  "executable on every host",
                  rank));
}

void RequireSameJob(const Card& first, const Card& other) {
  std::set<std::string> fields;
  for (const auto& [one, two] : {std::pair(&first, &other), {&other, &first}}) {
    for (const auto& [name, digest] : one->job()) {
      if (!two->job().contains(name) || two->job().at(name) != digest)
        fields.insert(name);
    }
  }
  if (fields.empty()) return;
  throw InputError(
      fmt::format("{} has a different job than {}: they differ in `{}`. Give "
                  "every rank the same job file and the same -override",
                  other.name(), first.name(), fmt::join(fields, "`, `")));
}

}  // namespace

Rendezvous MeetPeers(const Job& job, const NodeMap& nodes,
                     const std::string& host, Membership& membership) {
  const ClusterProto& cluster = job.proto().cluster();
  const std::vector<int> cpus = AllowedCpus();
  Card own;
  own.set_protocol(kProtocolVersion);
  own.set_name(
      fmt::format("rank {} (pid {} on {})", membership.rank(), getpid(), host));
  // It is equal for processes that compete for the same CPUs.
  own.set_machine(HostName() + "/" + BootId());
  own.mutable_cpus()->Add(cpus.begin(), cpus.end());
  AddDigests(job.proto(), own);

  std::unique_ptr<ZmqTransport> transport;
  std::unique_ptr<MpiTransport> mpi;
  try {
    if (MpiProgressThread* progress = MpiOf(job, membership)) {
      mpi = std::make_unique<MpiTransport>(
          *progress, MpiOptions{membership.info().job_id(), nodes.ranks()});
    } else {
      transport =
          ZmqTransport::Listen(OptionsOf(cluster, nodes, host, membership));
      own.set_directions(transport->Directions());
    }
  } catch (const std::runtime_error& error) {
    *own.mutable_failure() = FailureOf(std::current_exception());
    own.mutable_failure()->set_text(own.name() + ": " + error.what());
  }
  const auto require_listening = [](const Card& card) {
    if (card.has_failure()) std::rethrow_exception(ErrorOf(card.failure()));
  };

  std::vector<std::string> texts{own.SerializeAsString()};
  try {
    if (nodes.topology().processes() > 1)
      texts = membership.Meet(texts[0], Timeout(cluster));
  } catch (const std::runtime_error&) {
    require_listening(own);
    throw;
  }
  const Card first = ReadCard(texts[0], 0);

  Rendezvous met;
  std::vector<std::string> directions;
  int worker_processes = 0;
  CpuSharers sharers{0, 0};
  bool have_same_cpus = true;
  for (int rank = 0; rank < std::ssize(texts); ++rank) {
    // An elastic job does without the ranks that have no card.
    const Card card =
        texts[rank].empty() ? Card() : ReadCard(texts[rank], rank);
    if (!texts[rank].empty()) RequireSameJob(first, card);
    require_listening(card);
    if (card.machine() == own.machine() &&
        rank < nodes.topology().worker_processes()) {
      ++worker_processes;
      if (cpus.empty() ||
          std::ranges::find_first_of(card.cpus(), cpus) != card.cpus().end()) {
        ++sharers.count;
        if (rank < membership.rank()) ++sharers.index;
        have_same_cpus &= std::ranges::equal(card.cpus(), cpus);
      }
      if (rank < membership.rank())
        met.workers_before += nodes.topology().workers_per_process;
    }
    met.names.push_back(texts[rank].empty() ? fmt::format("rank {}", rank)
                                            : card.name());
    directions.push_back(card.directions());
  }
  met.worker_processes_here = std::max(worker_processes, 1);
  met.cpu_sharers = {
      std::max(sharers.count, 1),
      have_same_cpus && sharers.index < sharers.count ? sharers.index : -1};
  if (mpi) {
    met.address = host + ":0";
    met.mpi = mpi.get();
    met.transport = std::move(mpi);
    return met;
  }
  transport->Connect(directions);
  met.address = transport->Address();
  met.directions = own.directions();
  met.transport = std::move(transport);
  return met;
}

}  // namespace singa
