// A rank's end of the conversation about second copies, if it is not rank 0.

#ifndef SINGA_TRAIN_MIRROR_COPY_SERVICE_H_
#define SINGA_TRAIN_MIRROR_COPY_SERVICE_H_

#include <string>

#include "config/job.h"
#include "exchange/mailbox.h"
#include "train/support/log.h"

namespace singa {

// Answers rank 0 until it throws Interrupted. What goes wrong in this host's
// workspace is an answer, and does not end the job. `host` is the rank's -host.
void ServeCopies(const Job& job, const Network& network, int rank,
                 const std::string& host, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_MIRROR_COPY_SERVICE_H_
