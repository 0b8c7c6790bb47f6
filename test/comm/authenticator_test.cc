// Who gets through to a TCP port, and how a rank is replaced.

#include "comm/authenticator.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "comm/envelope.h"
#include "comm/routes.h"
#include "comm/small_job.h"
#include "support/input_error.h"

namespace singa {
namespace {

ZmqOptions WithKey(const std::string& key) {
  ZmqOptions options = OptionsFor(Route::kTcp);
  options.job_key = key;
  return options;
}

// Sends node 1 a valid first message from rank 0, as a CURVE client that holds
// `key`. Returns how its handshake ended.
int TryHandshake(SmallJob& job, const std::string& key) {
  zmq::context_t context;
  const Authenticator authenticator(context, key);
  zmq::socket_t socket(context, zmq::socket_type::push);
  zmq::socket_t events(context, zmq::socket_type::pair);
  zmq_socket_monitor(
      socket.handle(), "inproc://events",
      ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
  events.connect("inproc://events");
  const Site site = Site::FromText(job.directions[1], 1);
  authenticator.ConfigureClient(socket, site.key);
  socket.connect(site.TcpEndpoint(site.ports.at(1)));
  const Envelope envelope{.job_id = kJobId, .header = {.number = 666}};
  socket.send(zmq::buffer(&envelope, sizeof(envelope)),
              zmq::send_flags::sndmore);
  socket.send(zmq::message_t(), zmq::send_flags::none);

  events.set(zmq::sockopt::rcvtimeo,
             static_cast<int>(std::chrono::milliseconds(kLong).count()));
  zmq::message_t event;
  const int outcome = events.recv(event) ? *event.data<uint16_t>() : 0;
  if (outcome != ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
    socket.set(zmq::sockopt::linger, 0);
  return outcome;
}

TEST(AuthenticatorTest, KnowingThePublicKeyIsNotEnough) {
  for (const char* key : {"the job's", ""}) {
    SmallJob job(WithKey(key));
    EXPECT_EQ(TryHandshake(job, "a guess"), ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    EXPECT_EQ(TryHandshake(job, ""), ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
    job.Of(0).Send(1, {.number = 1}, {});
    EXPECT_EQ(job.Next(1).header.number, 1);
  }
}

TEST(AuthenticatorTest, BothEndsKeepAnIdleConnectionAlive) {
  SmallJob job(WithKey("the job's"));
  job.Of(0).Send(1, {.number = 1}, {});
  EXPECT_EQ(job.Next(1).header.number, 1);
  std::vector<int> keeps_alive;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    const int socket = std::stoi(entry.path().filename());
    const auto option = [socket](int name) {
      int value = 0;
      socklen_t size = sizeof(value);
      getsockopt(socket, SOL_SOCKET, name, &value, &size);
      return value;
    };
    if (socket > STDERR_FILENO && option(SO_PROTOCOL) == IPPROTO_TCP &&
        option(SO_KEEPALIVE) != 0)
      keeps_alive.push_back(socket);
  }
  EXPECT_GE(keeps_alive.size(), 2);
}

TEST(AuthenticatorTest, AdmitsAClientWithTheJobKey) {
  SmallJob job(WithKey("the job's"));
  EXPECT_EQ(TryHandshake(job, "the job's"), ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
  EXPECT_EQ(job.Next(1).header.number, 666);
}

TEST(AuthenticatorTest, NamesARankWithAnotherKey) {
  ZmqOptions other = WithKey("two");
  other.rank = 1;
  const auto first = ZmqTransport::Listen(WithKey("one"));
  const auto second = ZmqTransport::Listen(other);
  EXPECT_THAT(InputErrorOf([&] {
                first->Connect({first->Directions(), second->Directions()});
              }),
              testing::ContainsRegex("proc #1 .* same SINGA_JOB_KEY"));
}

class RerouteTest : public testing::TestWithParam<Route> {};

INSTANTIATE_TEST_SUITE_P(, RerouteTest,
                         testing::Values(Route::kIpc, Route::kTcp),
                         testing::PrintToStringParamName());

TEST_P(RerouteTest, IgnoresMessagesOfADroppedGeneration) {
  ZmqOptions options = OptionsFor(GetParam());
  options.job_key = "key";
  SmallJob job(options);
  job.Of(0).Send(1, {.number = 1}, {});
  EXPECT_EQ(job.Next(1).header.number, 1);
  job.Of(0).Drop(1);
  job.Of(0).Send(1, {.number = 2}, {});
  job.Of(1).Send(0, {.from = 1, .number = 3}, {});
  const std::array<NodeId, 1> flushed{0};
  job.Of(1).Close(flushed, kLong);

  options.rank = options.generation = 1;
  options.socket_folder = job.folder.Path();
  const auto successor = ZmqTransport::Listen(options);
  successor->Connect({job.directions[0], successor->Directions()});
  successor->Send(0, {.from = 1, .number = 4}, {});
  EXPECT_EQ(job.Next(0).header.number, 4);

  job.Of(0).Readmit(1, successor->Directions());
  job.Of(0).Readmit(1, job.directions[1]);
  job.Of(0).Send(1, {.number = 5}, {});
  EXPECT_EQ(successor->Receive(1, Transport::Clock::now() + kLong)
                .value()
                .header.number,
            5);
}

}  // namespace
}  // namespace singa
