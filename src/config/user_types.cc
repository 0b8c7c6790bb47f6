#include "config/user_types.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <exception>

#include "base/text.h"

namespace singa {

InputError NotRegistered(const Job& job, const google::protobuf::Message& conf,
                         std::string_view field, const std::string& name,
                         const std::vector<std::string>& known,
                         std::string_view built_in) {
  const std::string others =
      known.empty()
          ? ""
          : fmt::format(", which has \"{}\"", fmt::join(known, "\", \""));
  return job.Error(
      conf, field,
      fmt::format("{} \"{}\" is not in this program{}. Run the job with the "
                  "program that registers it (docs/api.md), or replace it by a "
                  "built-in type, such as `{}`.{}",
                  field, name, others, built_in, Suggest(name, known)));
}

std::string CaughtText() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it threw something that is no std::exception, and so has no text";
  }
}

}  // namespace singa
