#include "init/job_draft.h"

#include <fmt/core.h>

#include "data/dataset/cell.h"
#include "proto/job.pb.h"

namespace singa {

std::string JobString(std::string_view text) {
  const bool is_utf8 = IsUtf8(text);
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_utf8)) {
      quoted += fmt::format("\\{:03o}", byte);
    } else {
      if (letter == '"' || letter == '\\') quoted += '\\';
      quoted += letter;
    }
  }
  return quoted + '"';
}

void UseDraft(const std::string& text,
              const std::function<void(const Job&, const LayerProto&)>& use) {
  const std::string source = "-init";
  try {
    const Job job = Job::Parse(text, source);
    use(job, job.proto().neuralnet().layer(0));
  } catch (const InputError& error) {
    const std::string message = error.what();
    if (!message.starts_with(source + ':')) throw;
    throw InputError(message.substr(message.find(' ') + 1));
  }
}

}  // namespace singa
