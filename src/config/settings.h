// The settings of an installation: singa.conf.

#ifndef SINGA_CONFIG_SETTINGS_H_
#define SINGA_CONFIG_SETTINGS_H_

#include <optional>
#include <string>

namespace singa {

// A setting has a value only if the file gives it one.
struct Settings {
  std::optional<std::string> log_dir;
  std::optional<std::string> zookeeper_host;
};

// Reads `path`; if that is empty, conf/singa.conf provided it exists. Throws
// InputError.
Settings LoadSettings(const std::string& path);

}  // namespace singa

#endif  // SINGA_CONFIG_SETTINGS_H_
