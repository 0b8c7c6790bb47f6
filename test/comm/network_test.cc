// Addresses, routes, limits, and what else may come down the wire.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <filesystem>
#include <iostream>
#include <zmq.hpp>

#include "comm/envelope.h"
#include "comm/routes.h"
#include "comm/small_job.h"
#include "support/input_error.h"

namespace singa {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

Site SiteOf(const SmallJob& job, int rank) {
  return Site::FromText(job.directions.at(rank), rank);
}

std::string ListenError(const ZmqOptions& options) {
  return InputErrorOf([&] { ZmqTransport::Listen(options); });
}

// Offers both same-host sockets and TCP, as a rank of a cluster does.
ZmqOptions ClusterOptions() {
  ZmqOptions options = OptionsFor(Route::kIpc);
  options.one_host = false;
  return options;
}

TEST(RouteTest, OneProcessOpensNoPortAndNoFile) {
  ZmqOptions options = OptionsFor(Route::kInproc);
  options.force_tcp = true;
  SmallJob job(options);
  EXPECT_EQ(job.Of(0).Address(), "localhost:0");
  EXPECT_TRUE(std::filesystem::is_empty(job.folder.Path()));
}

TEST(RouteTest, OneHostOpensPortsOnlyIfForced) {
  EXPECT_EQ(SmallJob(OptionsFor(Route::kIpc)).Of(1).Address(), "localhost:0");
  SmallJob job(OptionsFor(Route::kTcp));
  const std::string port = std::to_string(SiteOf(job, 1).ports.at(1));
  EXPECT_EQ(job.Of(1).Address(), "localhost:" + port);
  EXPECT_EQ(ChooseEndpoint(SiteOf(job, 0), SiteOf(job, 1), 1),
            "tcp://127.0.0.1:" + port);
}

TEST(RouteTest, SocketFilesServeOnlyTheSameNetwork) {
  const SmallJob job(ClusterOptions());
  Site from = SiteOf(job, 0);
  const Site to = SiteOf(job, 1);
  EXPECT_THAT(ChooseEndpoint(to, to, 1), StartsWith("inproc://"));
  EXPECT_THAT(ChooseEndpoint(from, to, 1), StartsWith("ipc://"));
  from.network = "elsewhere";
  EXPECT_THAT(ChooseEndpoint(from, to, 1), StartsWith("tcp://"));
}

TEST(RouteTest, WithoutItsSocketFileAPeerNeedsAPort) {
  const SmallJob job(ClusterOptions());
  Site to = SiteOf(job, 1);
  std::filesystem::remove(to.SocketFile(1));
  EXPECT_THAT(ChooseEndpoint(SiteOf(job, 0), to, 1), StartsWith("tcp://"));
  to.ports.clear();
  EXPECT_THAT(InputErrorOf([&] { ChooseEndpoint(SiteOf(job, 0), to, 1); }),
              HasSubstr("proc #1 (localhost:0) has no TCP port"));
  to.folder += "/removed";
  EXPECT_EQ(ChooseEndpoint(SiteOf(job, 0), to, 1), "");
}

TEST(RouteTest, RefusesADistantPeerOnLoopback) {
  Site near;
  near.network = "here";
  near.ip = "10.0.0.1";
  Site far;
  far.rank = 1;
  far.network = "there";
  far.host = "node2";
  far.ports = {{1, 6724}};
  for (const char* ip : {"127.0.1.1", "::1"}) {
    far.ip = ip;
    EXPECT_THAT(InputErrorOf([&] {
                  CheckLoopbacks({near, far});
                }),
                AllOf(StartsWith("proc #1 (node2:6724)"), HasSubstr(ip),
                      HasSubstr("-host")));
  }
  far.ip = "10.0.0.2";
  EXPECT_NO_THROW(CheckLoopbacks({near, far}));
}

TEST(RouteTest, ConnectChecksTheDirections) {
  const ZmqOptions options = OptionsFor(Route::kTcp);
  const auto error_with = [&](const std::string& peer) {
    const auto transport = ZmqTransport::Listen(options);
    return InputErrorOf([&] {
      transport->Connect({transport->Directions(), peer});
    });
  };
  EXPECT_EQ(error_with(""), "no error") << "that rank is away";
  EXPECT_THROW(Site::FromText("", 1), InputError);
  for (const char* text : {"{}", "[1]", "node2:6723"})
    EXPECT_THAT(error_with(text), StartsWith("proc #1 gave an address"));
  Site far;
  far.network = "elsewhere";
  EXPECT_THAT(error_with(far.ToText()), HasSubstr("loopback address"));
}

TEST(RouteTest, RefusesAPortOrGenerationOutOfRange) {
  Site port, generation;
  port.ports[1] = 65536;
  generation.generation = -1;
  EXPECT_THROW(Site::FromText(port.ToText(), 0), InputError);
  EXPECT_THROW(Site::FromText(generation.ToText(), 0), InputError);
}

TEST(RouteTest, DirectionsHoldAnyFolder) {
  Site site;
  site.folder = "/tmp/\xff \"\xc3\xa9";
  EXPECT_EQ(Site::FromText(site.ToText(), 0).folder, site.folder);
}

TEST(ListenTest, RefusesHostsThatAreNotThisMachine) {
  ZmqOptions options = OptionsFor(Route::kTcp);
  for (const auto& [host, why] : {std::pair("0.0.0.0", "every address"),
                                  {"::", "every address"},
                                  {"203.0.113.9", "not an address of this"},
                                  {"2001:db8::9", "not an address of this"},
                                  {"", "is not known"}}) {
    options.host = host;
    EXPECT_THAT(ListenError(options),
                AllOf(StartsWith("-host \"" + options.host + "\""),
                      HasSubstr(why), HasSubstr("Pass as -host")));
  }
}

TEST(ListenTest, TakesAnIpv6Address) {
  ZmqOptions options = OptionsFor(Route::kTcp);
  options.host = "::1";
  std::string interfaces;
  std::getline(std::ifstream("/proc/net/if_inet6"), interfaces, '\0');
  if (interfaces.find(" lo\n") == std::string::npos)
    GTEST_SKIP() << "this machine has no IPv6 loopback";
  SmallJob job(options);
  EXPECT_THAT(job.Of(1).Address(), StartsWith("[::1]:"));
  job.Of(0).Send(1, {.number = 6}, {});
  EXPECT_EQ(job.Next(1).header.number, 6);
}

TEST(ListenTest, NamesABusyPort) {
  ZmqOptions options = OptionsFor(Route::kTcp);
  options.host = "127.0.0.1";
  SmallJob holder(options);
  options.rank = 1;
  options.start_port = SiteOf(holder, 1).ports.at(1) - 1;
  EXPECT_THAT(RunErrorOf([&] { ZmqTransport::Listen(options); }),
              AllOf(HasSubstr(holder.Of(1).Address() + ": Address already"),
                    HasSubstr("cluster.start_port")));
}

TEST(ListenTest, RefusesPortsThatDoNotExist) {
  ZmqOptions options = OptionsFor(Route::kTcp);
  for (const int port : {65535, -1, INT32_MAX}) {
    options.start_port = port;
    EXPECT_THAT(ListenError(options),
                AllOf(HasSubstr("start_port is " + std::to_string(port)),
                      HasSubstr("at most 65534")));
  }
}

TEST(ListenTest, NamesASocketFolderThatCannotBeUsed) {
  ZmqOptions options = OptionsFor(Route::kIpc);
  const ScratchDir scratch;
  for (const std::string& name : {std::string("gone"), std::string(200, 'x')}) {
    options.socket_folder = scratch.Path(name);
    EXPECT_THAT(RunErrorOf([&] { ZmqTransport::Listen(options); }),
                HasSubstr("cannot make the socket " + scratch.Path(name)));
  }
}

// Every node writes to every node. The hard limit cannot be raised again, so
// this ends its process.
[[noreturn]] void ExchangeAllUnderLimit(rlim_t hard_limit) {
  constexpr int kNodes = 160;
  const rlimit limit = {64, hard_limit};
  setrlimit(RLIMIT_NOFILE, &limit);
  ZmqOptions options = OptionsFor(Route::kInproc);
  options.node_ranks.resize(kNodes);
  std::cerr << RunErrorOf([&] {
    SmallJob job(options);
    for (int i = 0; i < kNodes * kNodes; ++i)
      job.Of(0).Send(i % kNodes, {.from = i / kNodes}, {});
    int in_order = 0;
    for (int i = 0; i < kNodes * kNodes; ++i)
      in_order += job.Next(i % kNodes).header.from == i / kNodes;
    std::cerr << in_order << " in order, ";
  });
  _exit(0);
}

TEST(ListenDeathTest, DescriptorsGrowWithNodesAndAreCheckedFirst) {
  EXPECT_EXIT(ExchangeAllUnderLimit(1024), testing::ExitedWithCode(0),
              "25600 in order, no error");
  EXPECT_EXIT(ExchangeAllUnderLimit(256), testing::ExitedWithCode(0),
              "may have only 256. Raise `ulimit -n`");
}

// Writes frames of its own making to node 1.
class WireTest : public testing::TestWithParam<Route> {
 protected:
  WireTest() {
    socket_.set(zmq::sockopt::linger, 0);
    socket_.connect(ChooseEndpoint(SiteOf(job_, 0), SiteOf(job_, 1), 1));
  }

  void Write(const std::vector<std::string>& frames) {
    for (const std::string& frame : frames) {
      socket_.send(zmq::buffer(frame), &frame == &frames.back()
                                           ? zmq::send_flags::none
                                           : zmq::send_flags::sndmore);
    }
  }

  // A valid envelope, as `edit` leaves it.
  static std::string Frame(void (*edit)(Envelope&)) {
    Envelope envelope;
    envelope.job_id = kJobId;
    edit(envelope);
    return {reinterpret_cast<const char*>(&envelope), sizeof(envelope)};
  }

  const std::string valid_ = Frame([](Envelope&) {});
  SmallJob job_{[] {
    ZmqOptions options = OptionsFor(GetParam());
    options.encrypt = false;
    return options;
  }()};
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::push};
};

INSTANTIATE_TEST_SUITE_P(, WireTest, testing::Values(Route::kIpc, Route::kTcp),
                         testing::PrintToStringParamName());

TEST_P(WireTest, DropsWhatIsMalformedOrOfAnotherJob) {
  Write({""});
  Write({valid_});
  Write({valid_, "x", valid_, "x"});
  Write({valid_.substr(1), "x"});
  Write({valid_ + "x", "x"});
  Write({Frame([](Envelope& e) { ++e.magic.back(); }), "x"});
  Write({Frame([](Envelope& e) { ++e.job_id; }), "x"});
  Write({Frame([](Envelope& e) { e.rank = -1; }), "x"});
  Write({Frame([](Envelope& e) { e.rank = 2; }), "x"});
  Write({Frame([](Envelope& e) { e.header.from = -1; }), "x"});
  Write({Frame([](Envelope& e) { e.header.from = 2; }), "x"});
  Write({Frame([](Envelope& e) { e.generation = -1; }), "x"});
  Write({Frame([](Envelope& e) { e.receiver_generation = 1; }), "x"});
  Write({valid_, "sound"});
  const Message message = job_.Next(1);
  const std::span text = message.As<char>();
  EXPECT_EQ(std::string(text.begin(), text.end()), "sound");
}

TEST_P(WireTest, ASequenceGapNamesThePeer) {
  Write({valid_, ""});
  Write({Frame([](Envelope& e) { e.sequence = 2; }), ""});
  job_.Next(1);
  EXPECT_THAT(
      RunErrorOf([&] { job_.Next(1); }),
      AllOf(StartsWith("messages from proc #0 (" + job_.Of(0).Address()),
            HasSubstr("number 2 came instead of 1")));
}

}  // namespace
}  // namespace singa
