// What a user's own program has registered, and the checks around its code.

#ifndef SINGA_CONFIG_USER_TYPES_H_
#define SINGA_CONFIG_USER_TYPES_H_

#include <map>
#include <string>
#include <vector>

#include "config/job.h"
#include "singa/driver.h"

namespace singa {

struct RegisteredUpdater {
  int state_arrays = 0;
  UserUpdater update;
};

// The registered types of each kind, by name.
struct UserTypes {
  std::map<std::string, std::function<std::unique_ptr<UserLayer>()>> layers;
  std::map<std::string, RegisteredUpdater> updaters;
  std::map<std::string, UserSchedule> schedules;
  std::map<std::string, UserInitializer> initializers;
  std::map<std::string, UserAlgorithm> algorithms;
};

// The error that `field` of `conf` names `name`, which is none of `known`.
// `built_in` is what the job might write instead.
InputError NotRegistered(const Job& job, const google::protobuf::Message& conf,
                         std::string_view field, const std::string& name,
                         const std::vector<std::string>& known,
                         std::string_view built_in);

// The type registered as `name`. Throws NotRegistered's error if there is none.
template <typename T>
const T& FindRegistered(const std::map<std::string, T>& registered,
                        const Job& job, const google::protobuf::Message& conf,
                        std::string_view field, const std::string& name,
                        std::string_view built_in) {
  if (const auto found = registered.find(name); found != registered.end())
    return found->second;
  std::vector<std::string> known;
  known.reserve(registered.size());
  for (const auto& entry : registered) known.push_back(entry.first);
  throw NotRegistered(job, conf, field, name, known, built_in);
}

// What the exception that is being handled says, whatever its type.
std::string CaughtText();

// Runs a user's code, which is the `kind` of thing called `name`, and turns
// what it throws into a RunError.
auto CallUser(std::string_view kind, const std::string& name,
              const auto& call) {
  try {
    return call();
  } catch (...) {
    throw RunError(std::string(kind) + " \"" + name +
                   "\" failed: " + CaughtText());
  }
}

}  // namespace singa

#endif  // SINGA_CONFIG_USER_TYPES_H_
