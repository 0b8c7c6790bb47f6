// Real processes and a real ZooKeeper for the tests of the cluster runtime.

#ifndef SINGA_TEST_CLUSTER_FIXTURES_H_
#define SINGA_TEST_CLUSTER_FIXTURES_H_

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "cluster/zookeeper_runtime.h"
#include "support/scratch_dir.h"

namespace singa {

// A timeout for what must happen, however loaded the machine is.
inline constexpr std::chrono::seconds kLong{60};

// The message of the `Error` that `action` throws, or "no error".
template <typename Error>
std::string MessageOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

// Carries numbers from any process or thread to another.
class Channel {
 public:
  Channel() {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    out_ = Descriptor(ends[0]);
    in_ = Descriptor(ends[1]);
  }

  void Send(int number = 0) const {
    EXPECT_EQ(write(in_.get(), &number, sizeof number), sizeof number);
  }

  int Receive() const {
    pollfd request{.fd = out_.get(), .events = POLLIN, .revents = 0};
    int number = 0;
    if (poll(&request, 1, std::chrono::milliseconds(kLong).count()) != 1 ||
        read(out_.get(), &number, sizeof number) != sizeof number) {
      throw std::logic_error("nothing was sent");
    }
    return number;
  }

 private:
  Descriptor in_;
  Descriptor out_;
};

// A process that exits with what `work` returns, or is killed with this.
class Child {
 public:
  explicit Child(const std::function<int()>& work) noexcept : pid_(fork()) {
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(work());
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Kill(); }

  [[nodiscard]] pid_t pid() const { return pid_; }

  void Kill() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) Wait();
  }

  // The exit status, or minus the signal that killed it.
  int Wait() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

 private:
  pid_t pid_;
};

// A port on loopback that accepts connections and never answers.
class SilentPort {
 public:
  SilentPort() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_.get(), generic, size), 0);
    EXPECT_EQ(listen(socket_.get(), 16), 0);
    EXPECT_EQ(getsockname(socket_.get(), generic, &size), 0);
    number_ = ntohs(address.sin_port);
  }

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] std::string address() const {
    return fmt::format("127.0.0.1:{}", number_);
  }

 private:
  Descriptor socket_;
  int number_ = 0;
};

class ZooKeeperServer {
 public:
  // The server that all tests share, emptied.
  static ZooKeeperServer& Fresh() {
    static ZooKeeperServer server;
    server.Connect()->Reset();
    return server;
  }

  [[nodiscard]] std::string address() const {
    return fmt::format("127.0.0.1:{}", port_);
  }

  [[nodiscard]] std::unique_ptr<ClusterRuntime> Connect(
      std::chrono::milliseconds session = kLong) const {
    return MakeZooKeeperRuntime(address(), {kLong, session});
  }

  // Kills the server, if it runs, and starts it on the same data.
  void Restart() {
    const std::string config = folder_.Write(
        "zoo.cfg",
        fmt::format("dataDir={}\nclientPortAddress=127.0.0.1\nclientPort={}\n"
                    "tickTime=100\nmaxSessionTimeout=60000\nmaxClientCnxns=0\n"
                    "admin.enableServer=false\npreAllocSize=64\nforceSync=no\n",
                    folder_.Path("data"), port_));
    process_.emplace([&] {
      return execlp(
          "java", "java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
          "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp",
          "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar",
          "org.apache.zookeeper.server.ZooKeeperServerMain", config.c_str(),
          nullptr);
    });
  }

 private:
  ZooKeeperServer() { Restart(); }

  ScratchDir folder_;
  int port_ = SilentPort().number();
  std::optional<Child> process_;
};

}  // namespace singa

#endif  // SINGA_TEST_CLUSTER_FIXTURES_H_
