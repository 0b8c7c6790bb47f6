#include "comm/zmq_transport.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/deadline.h"
#include "base/error.h"
#include "base/lost_peer.h"
#include "base/namespace_id.h"
#include "comm/routes.h"
#include "comm/tsan.h"
#include "comm/zmq_sockets.h"

namespace singa {
namespace {

constexpr int kLastPort = 65535;
constexpr size_t kPayloadAlignment = 8;
// Descriptors for ZeroMQ's threads, and for data, logs and checkpoints.
constexpr int64_t kSpareDescriptors = 64;

int ProcessCount(const ZmqOptions& options) {
  return std::ranges::max(options.node_ranks) + 1;
}

// libzmq aborts or spins when it cannot accept a connection, so the worst case,
// in which every process writes to every node, is checked beforehand.
void ReserveDescriptors(const ZmqOptions& options) {
  const int64_t nodes = std::ssize(options.node_ranks);
  const int64_t local = std::ranges::count(options.node_ranks, options.rank);
  const int64_t peers = ProcessCount(options) - 1;
  const int64_t listeners = peers > 0 ? 2 : 0;
  const int64_t to_receive = local * (1 + listeners + peers);
  const int64_t to_send = local + 2 * (nodes - local);
  std::error_code unknown;
  const int64_t open = std::distance(
      std::filesystem::directory_iterator("/proc/self/fd", unknown), {});
  const int64_t needed = open + to_receive + to_send + kSpareDescriptors;

  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  if (std::cmp_less(limit.rlim_cur, needed)) {
    throw RunError(fmt::format(
        "proc #{} needs up to {} open files for this job's sockets, but may "
        "have only {}. Raise `ulimit -n`, or use fewer workers and servers",
        options.rank, needed, limit.rlim_cur));
  }
}

[[noreturn]] void ThrowSocketError(int rank, const std::string& action,
                                   const zmq::error_t& error) {
  throw RunError(
      fmt::format("proc #{} cannot {}: {}{}", rank, action, error.what(),
                  error.num() == EMFILE ? ". Raise `ulimit -n`" : ""));
}

// Each node has one Inbox, and each process one Outbox for each node.
class SocketTransport final : public ZmqTransport {
 public:
  explicit SocketTransport(const ZmqOptions& options)
      : options_(options),
        context_(/*io_threads=*/ProcessCount(options) > 1 ? 1 : 0,
                 /*max_sockets=*/4 * node_count()),
        min_generation_(ProcessCount(options)),
        latest_generation_(ProcessCount(options)) {
    here_.rank = options.rank;
    here_.network = NamespaceId("net");
    here_.memory = SharedMemory::Realm();
    here_.host = options.host;
    here_.generation = options.generation;
    for (NodeId node = 0; node < node_count(); ++node) {
      if (options.node_ranks[node] != options.rank) continue;
      nodes_.try_emplace(node, context_, waiter_, ProcessCount(options))
          .first->second.inbox.Bind(InprocEndpoint(node));
    }
    if (ProcessCount(options) == 1) return;
    here_.ip = ResolveOwnHost(options.host);
    if (!options.force_tcp) ListenOnFiles();
    if (options.force_tcp || !options.one_host ||
        options.start_port.value_or(0) != 0)
      ListenOnPorts();
  }

  std::string Address() const override { return here_.Address(here_.rank); }
  std::string Directions() const override { return here_.ToText(); }

  void Connect(const std::vector<std::string>& directions) override {
    for (int rank = 0; rank < ProcessCount(options_); ++rank) {
      if (rank == here_.rank) {
        sites_.push_back(here_);
      } else if (directions.at(rank).empty()) {
        Site& vacant = sites_.emplace_back();
        vacant.rank = rank;
        vacant.generation = -1;
      } else {
        sites_.push_back(Site::FromText(directions[rank], rank));
      }
    }
    std::vector<Site> present = sites_;
    std::erase_if(present,
                  [](const Site& site) { return site.generation < 0; });
    CheckLoopbacks(present);
    for (NodeId node = 0; node < node_count(); ++node)
      outboxes_.emplace_back(context_, waiter_,
                             DestinationOf(sites_.at(RankOf(node)), node));
    std::set<std::string> keys;
    for (const Site& site : present) {
      min_generation_[site.rank] = site.generation;
      keys.insert(site.key);
    }
    if (authenticator_) authenticator_->Open(std::move(keys));
  }

  void Drop(int rank, int generation) override {
    const std::lock_guard lock(sites_mutex_);
    if (sites_.at(rank).generation > generation) return;
    min_generation_.at(rank) = sites_.at(rank).generation + 1;
    ++drops_;
    for (NodeId node = 0; node < node_count(); ++node) {
      if (RankOf(node) == rank) outboxes_[node].Redirect({});
    }
  }

  void Readmit(int rank, const std::string& directions) override {
    const Site site = Site::FromText(directions, rank);
    const std::lock_guard lock(sites_mutex_);
    if (site.generation <= sites_.at(rank).generation) return;
    for (NodeId node = 0; node < node_count(); ++node) {
      if (RankOf(node) != rank) continue;
      try {
        outboxes_[node].Redirect(DestinationOf(site, node));
      } catch (const InputError&) {
        // The process has died already, and its socket files are gone.
        outboxes_[node].Redirect({});
      }
    }
    sites_[rank] = site;
    min_generation_[rank] = site.generation;
  }

  [[nodiscard]] bool IsAway(int rank) const override {
    const std::lock_guard lock(sites_mutex_);
    return std::max<int>(min_generation_.at(rank),
                         latest_generation_.at(rank)) >
           sites_.at(rank).generation;
  }

  std::optional<Message> Receive(NodeId at, Clock::time_point deadline) override
      try {
    Node& node = nodes_.at(at);
    // What a lost process has lent stays in memory while it is attached.
    if (const int drops = drops_; std::exchange(node.drops, drops) != drops) {
      for (Stream& stream : node.streams) stream.borrowed.clear();
    }
    const Addressee self{options_.job_id,
                         static_cast<int>(min_generation_.size()), node_count(),
                         here_.generation};
    while (std::optional<Inbox::Frames> frames =
               node.inbox.Receive(self, deadline)) {
      const Envelope& envelope = frames->envelope;
      Stream& stream = node.streams[envelope.rank];
      if (envelope.generation <
          std::max(stream.generation, min_generation_[envelope.rank].load(
                                          std::memory_order_relaxed)))
        continue;
      if (envelope.generation > stream.generation) {
        stream = {envelope.generation};
        latest_generation_[envelope.rank] = envelope.generation;
      }
      if (envelope.sequence != stream.received) {
        throw LostPeerError(fmt::format(
            "messages from {} to {} were lost when their connection broke: "
            "number {} came instead of {}. Check the network",
            NameOf(envelope.rank), here_.Name(), envelope.sequence,
            stream.received));
      }
      ++stream.received;
      if (envelope.rank != here_.rank) tsan::Acquire(this);
      Message message = Unpack(std::move(*frames), stream);
      if (!stream.has_ended) return message;
    }
    return std::nullopt;
  } catch (const zmq::error_t& error) {
    ThrowSocketError(here_.rank, "receive", error);
  }

  SharedMemory AllocateToLend(size_t bytes) override {
    const std::lock_guard lock(sites_mutex_);
    if (std::ranges::count_if(
            sites_, [&](const Site& site) { return SharesMemory(site); }) == 0)
      return {};
    return lendable_.emplace_back(SharedMemory::Create(bytes));
  }

  void Interrupt() override { waiter_.Interrupt(); }

  void Close(std::span<const NodeId> flush,
             std::chrono::milliseconds patience) override {
    for (const NodeId node : flush) {
      if (std::cmp_less(node, outboxes_.size()))
        outboxes_.at(node).Linger(patience);
    }
    outboxes_.clear();
    nodes_.clear();
    authenticator_.reset();
    context_.close();
  }

 private:
  // What has come to a node from the latest process that has had a rank.
  struct Stream {
    int generation = 0;
    uint64_t received = 0;
    std::map<int64_t, SharedMemory> borrowed{};  // By ID.
    bool has_ended = false;  // The sender took what it had lent with it.
  };

  struct Node {
    Node(zmq::context_t& context, const Waiter& waiter, int processes)
        : inbox(context, waiter), streams(processes) {}

    Inbox inbox;
    std::vector<Stream> streams;  // By the sender's rank.
    int drops = 0;                // Those of `drops_` that the node has seen.
  };

  int node_count() const { return std::ssize(options_.node_ranks); }

  int RankOf(NodeId node) const { return options_.node_ranks.at(node); }

  std::string NameOf(int rank) const {
    const std::lock_guard lock(sites_mutex_);
    return sites_.at(rank).Name();
  }

  bool SharesMemory(const Site& site) const {
    return site.rank != here_.rank && !site.memory.empty() &&
           site.memory == here_.memory && !options_.force_tcp;
  }

  Loan LoanOf(std::span<const std::byte> payload) const {
    for (const SharedMemory& memory : lendable_) {
      const uint64_t offset = reinterpret_cast<uintptr_t>(payload.data()) -
                              reinterpret_cast<uintptr_t>(memory.bytes.data());
      if (offset < memory.bytes.size())
        return {memory.handle, offset, payload.size()};
    }
    return {};
  }

  Destination DestinationOf(const Site& site, NodeId node) const {
    if (site.generation < 0) return {};
    Destination destination{ChooseEndpoint(here_, site, node), site.generation};
    destination.takes_loans =
        SharesMemory(site) && destination.endpoint.starts_with("ipc:");
    if (!authenticator_ || !destination.endpoint.starts_with("tcp:"))
      return destination;
    if (site.key.size() != here_.key.size() ||
        (!options_.job_key.empty() && site.key != here_.key)) {
      throw InputError(
          fmt::format("{} does not have the key that {} has. Give every rank "
                      "the same SINGA_JOB_KEY",
                      site.Name(), here_.Name()));
    }
    destination.authenticator = &authenticator_.value();
    destination.key = site.key;
    return destination;
  }

  void ListenOnFiles() {
    here_.folder = std::filesystem::absolute(options_.socket_folder);
    for (auto& [id, node] : nodes_) {
      try {
        node.inbox.Bind("ipc://" + here_.SocketFile(id));
      } catch (const zmq::error_t& error) {
        throw RunError(fmt::format(
            "proc #{} cannot make the socket {}: {}. Set TMPDIR to a writable "
            "folder with a short path, or set cluster {{ transport: kTcp }}",
            here_.rank, here_.SocketFile(id), error.what()));
      }
    }
  }

  void ListenOnPorts() {
    const int start = options_.start_port.value_or(0);
    const int last_start = kLastPort - (node_count() - 1);
    if (start < 0 || start > last_start) {
      throw InputError(fmt::format(
          "cluster.start_port is {}, but the job needs {} ports from there on. "
          "Use at most {}, or remove it to let the system pick them",
          start, node_count(), last_start));
    }
    if (options_.encrypt)
      here_.key =
          authenticator_.emplace(context_, options_.job_key).public_key();
    for (auto& [id, node] : nodes_) {
      if (authenticator_) node.inbox.Guard(*authenticator_);
      int& port = here_.ports[id] = start == 0 ? 0 : start + id;
      try {
        const std::string bound = node.inbox.Bind(here_.TcpEndpoint(port));
        port = std::stoi(bound.substr(bound.rfind(':') + 1));
      } catch (const zmq::error_t& error) {
        const bool port_at_fault =
            start != 0 && (error.num() == EADDRINUSE || error.num() == EACCES);
        throw RunError(fmt::format(
            "proc #{} cannot listen on {}: {}. {}", here_.rank,
            here_.Address(id), error.what(),
            port_at_fault
                ? fmt::format("The job needs ports {} to {}; change "
                              "cluster.start_port, or remove it to let the "
                              "system pick free ones",
                              start, start + node_count() - 1)
                : "Pass as -host an address of this machine that is up"));
      }
    }
  }

  void Post(NodeId to, const Header& header, std::span<const std::byte> payload,
            bool copy) override try {
    const Envelope envelope = {.rank = here_.rank,
                               .job_id = options_.job_id,
                               .header = header,
                               .generation = here_.generation};
    // With no function to free it, ZeroMQ only ever reads the memory.
    zmq::message_t frame =
        copy || payload.empty()
            ? zmq::message_t(payload.data(), payload.size())
            : zmq::message_t(const_cast<std::byte*>(payload.data()),
                             payload.size(), /*ffn=*/nullptr);
    // What comes back from another process may follow from anything sent there.
    if (RankOf(to) != here_.rank) tsan::Release(this);
    if (!outboxes_.at(to).Send(envelope, std::move(frame),
                               copy ? Loan() : LoanOf(payload),
                               options_.patience)) {
      throw LostPeerError(fmt::format(
          "{} has not taken the messages of {} for {:g} s. If it is only slow, "
          "raise cluster.timeout_s",
          NameOf(RankOf(to)), here_.Name(), SecondsIn(options_.patience)));
    }
  } catch (const zmq::error_t& error) {
    ThrowSocketError(here_.rank, "send to " + NameOf(RankOf(to)), error);
  }

  Message Unpack(Inbox::Frames frames, Stream& stream) const {
    Message message{frames.envelope.header, {}, nullptr};
    if (const Loan& loan = frames.loan; loan.size > 0) {
      SharedMemory& memory = stream.borrowed[loan.memory.id];
      if (memory.handle != loan.memory)
        memory = SharedMemory::Attach(loan.memory);
      stream.has_ended |= loan.offset > memory.bytes.size() ||
                          loan.size > memory.bytes.size() - loan.offset;
      if (stream.has_ended) return message;
      return {message.header, memory.bytes.subspan(loan.offset, loan.size),
              memory.owner};
    }
    if (!frames.payload) return message;
    zmq::message_t& payload = *frames.payload;
    // ZeroMQ leaves a small frame where it fell in its buffer of the stream.
    if (frames.envelope.rank != here_.rank &&
        reinterpret_cast<uintptr_t>(payload.data()) % kPayloadAlignment != 0) {
      payload = zmq::message_t(payload.data(), payload.size());
    }
    message.payload = {payload.data<std::byte>(), payload.size()};
    message.owner = std::move(frames.payload);
    return message;
  }

  const ZmqOptions options_;
  Site here_;
  mutable std::mutex sites_mutex_;
  std::vector<Site> sites_;  // By rank.
  std::vector<SharedMemory> lendable_;
  Waiter waiter_;
  zmq::context_t context_;  // Must outlive the sockets below.
  // By rank, the earliest generation whose messages are received.
  std::vector<std::atomic<int>> min_generation_;
  // By rank, the generation that has last begun to send.
  std::vector<std::atomic<int>> latest_generation_;
  std::atomic<int> drops_ = 0;
  std::optional<Authenticator> authenticator_;
  std::map<NodeId, Node> nodes_;  // This process's nodes.
  std::deque<Outbox> outboxes_;   // By node.
};

}  // namespace

std::unique_ptr<ZmqTransport> ZmqTransport::Listen(const ZmqOptions& options) {
  ReserveDescriptors(options);
  try {
    return std::make_unique<SocketTransport>(options);
  } catch (const zmq::error_t& error) {
    ThrowSocketError(options.rank, "open its sockets", error);
  }
}

std::string ZmqVersion() {
  return fmt::format("ZeroMQ {}", fmt::join(zmq::version(), "."));
}

}  // namespace singa
