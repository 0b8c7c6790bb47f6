// The jobs that -init writes, one for each kind of data, and what they share.

#ifndef SINGA_INIT_JOB_DRAFT_H_
#define SINGA_INIT_JOB_DRAFT_H_

#include <functional>
#include <string>
#include <string_view>

#include "config/job.h"
#include "init/init.h"

namespace singa {

struct JobDraft {
  std::string text;  // All of the job but its heading and its workspace.
  std::string use;   // Flags that apply the trained model.
};

// Each reads the data, logs what it holds, and throws InputError.
JobDraft DraftTableJob(const InitRequest& request, Log& log);
JobDraft DraftTextJob(const InitRequest& request, Log& log);

// `text` as a string of a job file, with its quotes.
std::string JobString(std::string_view text);

// Calls `use` with the job `text` and its first layer. An InputError loses its
// position in that text, which the user has not seen.
void UseDraft(const std::string& text,
              const std::function<void(const Job&, const LayerProto&)>& use);

}  // namespace singa

#endif  // SINGA_INIT_JOB_DRAFT_H_
