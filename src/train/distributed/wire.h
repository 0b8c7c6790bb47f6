// What workers and rank 0 tell each other, as the messages of
// proto/control.proto. Decoding throws RunError.

#ifndef SINGA_TRAIN_DISTRIBUTED_WIRE_H_
#define SINGA_TRAIN_DISTRIBUTED_WIRE_H_

#include <string>
#include <string_view>

#include "model/training_state.h"
#include "train/loop/coordinator_client.h"
#include "train/metrics/report.h"

namespace singa {

std::string Encode(const GroupState& state);
std::string Encode(const BarrierRequest& request);
std::string Encode(const Report& report);

GroupState DecodeGroupState(std::string_view text);
BarrierRequest DecodeBarrierRequest(std::string_view text);
Report DecodeReport(std::string_view text);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_WIRE_H_
