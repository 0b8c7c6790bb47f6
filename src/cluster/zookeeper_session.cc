#include "cluster/zookeeper_session.h"

#define THREADED  // Selects the declarations of zookeeper_mt.
#include <fmt/format.h>
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "base/error.h"

namespace singa {

// Uses the asynchronous calls, because the synchronous ones take no deadline.
// The static functions run on the client's callback thread.
struct ZooKeeperSession::Client {
  struct Reply {
    int code = ZOK;
    std::string value{};
    std::vector<std::string> children{};
    int64_t owner = 0;
  };
  struct Pending {
    Client* client;
    mutable std::optional<Reply> reply{};
  };

  static void OnEvent(zhandle_t* source, int type, int state, const char* path,
                      void* context) noexcept {
    auto& client = *static_cast<Client*>(context);
    const std::lock_guard lock(client.mutex);
    if (client.handle == nullptr) return;
    if (!client.established && state == ZOO_CONNECTED_STATE) {
      client.established = true;
      client.handle = source;
    }
    if (source != client.handle) return;
    if (type == ZOO_SESSION_EVENT) {
      client.connected = state == ZOO_CONNECTED_STATE;
      if (client.connected && client.lost_nodes) client.RestoreNodes();
      if (state == ZOO_EXPIRED_SESSION_STATE) client.Renew();
    }
    if (type == ZOO_DELETED_EVENT) client.deleted.insert(path);
    client.wake.notify_all();
  }

  static void Complete(const void* data, Reply reply) noexcept {
    const auto& call = *static_cast<const Pending*>(data);
    Client& client = *call.client;
    const std::lock_guard lock(client.mutex);
    call.reply = std::move(reply);
    client.wake.notify_all();
  }
  static void OnDone(int code, const void* data) { Complete(data, {code}); }
  static void OnStat(int code, const Stat* /*stat*/, const void* data) {
    Complete(data, {code});
  }
  static void OnPath(int code, const char* path, const void* data) {
    Complete(data, {code, code == ZOK ? path : ""});
  }
  static void OnValue(int code, const char* value, int size, const Stat* stat,
                      const void* data) {
    Reply reply{code};
    if (code == ZOK && size > 0) reply.value.assign(value, size);
    if (code == ZOK) reply.owner = stat->ephemeralOwner;
    Complete(data, reply);
  }
  static void OnChildren(int code, const String_vector* names,
                         const void* data) {
    Reply reply{code};
    if (code == ZOK)
      reply.children.assign(names->data, names->data + names->count);
    Complete(data, reply);
  }

  // Starts a new session. Renew, Establish and RestoreNodes need the mutex.
  void Renew() {
    zhandle_t* fresh = zookeeper_init(
        servers.numeric.c_str(), OnEvent,
        static_cast<int>(std::min<int64_t>(times.session.count(), INT_MAX / 2)),
        nullptr, this, 0);
    if (fresh == nullptr) return;
    handles.emplace_back(fresh, zookeeper_close);
    if (!guard.password.empty()) {
      const std::string login = "singa:" + guard.password;
      zoo_add_auth(
          fresh, "digest", login.data(), static_cast<int>(login.size()),
          [](int, const void*) {}, nullptr);
    }
    handle = fresh;
    lost_nodes = !own_nodes.empty();
  }

  // The client waits most of a session for a server that is silent, as one can
  // be that was just starting. So further attempts run beside the first.
  void Establish(std::unique_lock<std::mutex>& lock, Deadline deadline) {
    for (std::chrono::milliseconds wait{500};; wait *= 2) {
      const Deadline next = std::min(DeadlineIn(wait), deadline);
      if (wake.wait_until(lock, next, [&] { return established; })) return;
      if (next == deadline) throw Unreachable();
      Renew();
    }
  }

  void RestoreNodes() {
    lost_nodes = false;
    const auto ignore = [](int, const char*, const void*) {};
    for (const auto& [path, value] : own_nodes) {
      for (size_t end = 0;
           (end = path.find('/', end + 1)) != std::string::npos;)
        SendCreate(path.substr(0, end), "", ZOO_PERSISTENT, ignore, nullptr);
      SendCreate(path, value, ZOO_EPHEMERAL, ignore, nullptr);
    }
  }

  int SendCreate(const std::string& path, const std::string& value, int mode,
                 string_completion_t done, const Pending* call) const {
    const int for_anyone =
        ZOO_PERM_READ | (path == guard.root ? ZOO_PERM_DELETE : 0);
    std::array rights{ACL{ZOO_PERM_ALL, ZOO_AUTH_IDS},
                      ACL{for_anyone, ZOO_ANYONE_ID_UNSAFE}};
    const ACL_vector guarded{rights.size(), rights.data()};
    const bool is_open =
        guard.password.empty() || !path.starts_with(guard.root);
    return zoo_acreate(
        handle, path.c_str(), value.data(), static_cast<int>(value.size()),
        is_open ? &ZOO_OPEN_ACL_UNSAFE : &guarded, mode, done, call);
  }

  void Remember(const std::string& path, const std::string& value) {
    const std::lock_guard lock(mutex);
    own_nodes[path] = value;
  }

  [[nodiscard]] RunError Unreachable() const {
    return RunError{fmt::format(
        "cannot reach ZooKeeper at {}: no answer in {:g} s. Start it with "
        "bin/zk-service.sh start, or correct zookeeper_host in singa.conf",
        servers.written, SecondsIn(times.patience))};
  }

  [[nodiscard]] RunError Refused(const std::string& path, int code) const {
    return RunError{
        fmt::format("ZooKeeper at {} failed on {}: {}. Check that server, and "
                    "zookeeper_host in singa.conf",
                    servers.written, path, zerror(code))};
  }

  // `send` starts a request that may be repeated without harm. The reply is ZOK
  // or says that a node is there, is not there, has children or is guarded.
  Reply Call(const std::string& path,
             const std::function<int(const Pending*)>& send) {
    const Deadline deadline = DeadlineIn(times.patience);
    std::unique_lock lock(mutex);
    Establish(lock, deadline);
    const auto await = [&](const auto& condition) {
      if (!wake.wait_until(lock, deadline, condition)) throw Unreachable();
    };
    while (std::chrono::steady_clock::now() < deadline) {
      await([&] { return connected; });
      const auto call = pending.insert(pending.end(), Pending{this});
      lock.unlock();
      const int code = send(&*call);
      lock.lock();
      if (code != ZOK) throw Refused(path, code);
      await([&] { return call->reply.has_value(); });
      Reply reply = call->reply.value();
      pending.erase(call);
      if (reply.code == ZCONNECTIONLOSS || reply.code == ZOPERATIONTIMEOUT)
        continue;
      if (reply.code == ZOK || reply.code == ZNONODE ||
          reply.code == ZNODEEXISTS || reply.code == ZNOTEMPTY ||
          reply.code == ZNOAUTH) {
        return reply;
      }
      throw Refused(path, reply.code);
    }
    throw Unreachable();
  }

  Reply Create(const std::string& path, const std::string& value, int mode) {
    // The loop repeats if another process removes the empty parent meanwhile.
    while (true) {
      Reply reply = Call(path, [&](const Pending* call) {
        return SendCreate(path, value, mode, OnPath, call);
      });
      if (reply.code != ZNONODE) return reply;
      const std::string parent = path.substr(0, path.rfind('/'));
      if (parent.empty()) throw Refused(path, ZNONODE);
      if (Create(parent, "", ZOO_PERSISTENT).code == ZNOAUTH) return {ZNOAUTH};
    }
  }

  Reply Get(const std::string& path) {
    return Call(path, [&](const Pending* call) {
      return zoo_aget(handle, path.c_str(), /*watch=*/1, OnValue, call);
    });
  }

  // zookeeper_close takes any event for its answer, so it may return before the
  // server has removed the session's nodes, or has even heard of it.
  void DeleteOwnNodes() noexcept try {
    std::unique_lock lock(mutex);
    if (!connected) return;
    const auto nodes = std::exchange(own_nodes, {});
    times.patience = std::min<std::chrono::milliseconds>(
        times.patience, std::chrono::seconds(2));
    lock.unlock();
    for (const auto& node : nodes) {
      const std::string& path = node.first;
      // A replacement may have evicted the node, and made its own.
      if (Get(path).owner != zoo_client_id(handle)->client_id) continue;
      Delete(path);
    }
  } catch (const std::exception&) {
    // The nodes then go when the session expires.
  }

  void Delete(const std::string& path) {
    Call(path, [&](const Pending* call) {
      return zoo_adelete(handle, path.c_str(), /*version=*/-1, OnDone, call);
    });
  }

  ZooKeeperServers servers;
  ZooKeeperTimes times{};
  ZooKeeperGuard guard;
  std::atomic<zhandle_t*> handle = nullptr;  // Null once it is being closed.

  std::mutex mutex;  // Guards the members below.
  std::condition_variable wake;
  bool established = false;  // The client has been connected at some time.
  bool connected = false;
  std::set<std::string> deleted;
  std::map<std::string, std::string> own_nodes;
  bool lost_nodes = false;
  std::list<Pending> pending;  // A call that is given up stays, for its reply.
  // The last member, because closing a handle runs the callbacks of its pending
  // calls.
  std::vector<std::unique_ptr<zhandle_t, int (*)(zhandle_t*)>> handles;
};

ZooKeeperSession::ZooKeeperSession(const ZooKeeperServers& servers,
                                   ZooKeeperTimes times, ZooKeeperGuard guard)
    : client_(std::make_unique<Client>()) {
  client_->servers = servers;
  client_->times = times;
  client_->guard = std::move(guard);
  zoo_set_debug_level(ZooLogLevel{});  // Silence.
  const std::lock_guard lock(client_->mutex);
  client_->Renew();
  if (client_->handle == nullptr) throw client_->Refused("/", ZBADARGUMENTS);
}

ZooKeeperSession::~ZooKeeperSession() {
  client_->DeleteOwnNodes();
  const std::lock_guard lock(client_->mutex);
  client_->handle = nullptr;
}

ZooKeeperSession::Creation ZooKeeperSession::CreateEphemeral(
    const std::string& path, const std::string& value) {
  const int code = client_->Create(path, value, ZOO_EPHEMERAL).code;
  if (code == ZNOAUTH) return Creation::kForbidden;
  // The node is ours too if a first attempt went through and only its reply was
  // lost.
  if (code != ZOK &&
      client_->Get(path).owner != zoo_client_id(client_->handle)->client_id) {
    return Creation::kTaken;
  }
  client_->Remember(path, value);
  return Creation::kMade;
}

int64_t ZooKeeperSession::CreateNumbered(const std::string& prefix) {
  // A lost reply only wastes a number.
  const Client::Reply reply =
      client_->Create(prefix, "", ZOO_EPHEMERAL_SEQUENTIAL);
  if (reply.code != ZOK) throw client_->Refused(prefix, reply.code);
  return std::stoll(reply.value.substr(prefix.size()));
}

void ZooKeeperSession::Set(const std::string& path, const std::string& value) {
  client_->Remember(path, value);
  client_->Call(path, [&](const Client::Pending* call) {
    return zoo_aset(client_->handle, path.c_str(), value.data(),
                    static_cast<int>(value.size()), /*version=*/-1,
                    Client::OnStat, call);
  });
}

void ZooKeeperSession::Delete(const std::string& path) {
  client_->Delete(path);
}

std::optional<std::string> ZooKeeperSession::Get(const std::string& path) {
  {
    const std::lock_guard lock(client_->mutex);
    client_->deleted.erase(path);
  }
  Client::Reply reply = client_->Get(path);
  if (reply.code != ZOK) return std::nullopt;
  return std::move(reply.value);
}

std::vector<std::string> ZooKeeperSession::Children(const std::string& path) {
  const auto list = [&](const Client::Pending* call) {
    return zoo_aget_children(client_->handle, path.c_str(), /*watch=*/0,
                             Client::OnChildren, call);
  };
  return client_->Call(path, list).children;
}

bool ZooKeeperSession::WasDeleted(const std::string& path) const {
  const std::lock_guard lock(client_->mutex);
  return client_->deleted.contains(path);
}

}  // namespace singa
