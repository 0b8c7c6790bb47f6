#include "config/settings.h"

#include <fmt/format.h>

#include <filesystem>
#include <system_error>

#include "base/error.h"
#include "config/proto_text.h"
#include "proto/singa.pb.h"

namespace singa {

Settings LoadSettings(const std::string& path) {
  const std::string file = path.empty() ? "conf/singa.conf" : path;
  std::error_code ignored;
  if (path.empty() && !std::filesystem::exists(file, ignored)) return {};

  SingaProto proto;
  const Positions positions = ParseProtoText(ReadTextFile(file), file, proto);
  for (const Field* field : SetFields(proto)) {
    if (!SingaProto::GetReflection()->GetString(proto, field).empty()) continue;
    throw InputError(
        fmt::format("{}: {} is empty. Give it a value, or remove it.",
                    positions.Where(proto, field->name()), field->name()));
  }
  Settings settings;
  if (proto.has_log_dir()) settings.log_dir = proto.log_dir();
  if (proto.has_zookeeper_host())
    settings.zookeeper_host = proto.zookeeper_host();
  return settings;
}

}  // namespace singa
