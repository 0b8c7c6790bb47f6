#include "cli/hostfile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <sstream>

#include "base/error.h"
#include "config/proto_text.h"

namespace singa {
namespace {

constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";

}  // namespace

bool IsHost(const std::string& word) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == ':';
  };
  return !word.empty() && word.front() != '-' &&
         std::ranges::all_of(word, allowed) &&
         std::ranges::count(word, ':') != 1;
}

std::vector<std::string> ReadHostfile(const std::string& hostfile) {
  std::string text = ReadTextFile(hostfile);
  if (text.starts_with(kUtf8Bom)) text.erase(0, kUtf8Bom.size());
  if (text.find('\0') != std::string::npos)
    throw InputError(hostfile + " is not plain text; save it as UTF-8");
  std::vector<std::string> hosts;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::string host;
    if (!(std::istringstream(line.substr(0, line.find('#'))) >> host)) continue;
    if (!IsHost(host)) {
      throw InputError(fmt::format(
          "{}:{}: \"{}\" is not a host's name or address. Write one on each "
          "line; a user or a port for ssh goes in ~/.ssh/config",
          hostfile, number, host));
    }
    hosts.push_back(host);
  }
  if (hosts.empty()) {
    throw InputError(hostfile +
                     " names no host; write one on each line, or localhost");
  }
  return hosts;
}

bool RequireReachable(const std::vector<std::string>& hosts,
                      const std::string& hostfile) {
  const std::set<std::string> used(hosts.begin(), hosts.end());
  if (used.size() > 1 && used.contains("localhost")) {
    throw InputError(fmt::format(
        "{} mixes localhost with other hosts, which cannot reach this one by "
        "that name; write its own name or address instead",
        hostfile));
  }
  return used.size() > 1;
}

}  // namespace singa
