// The part of a job's net that turns a sample into the model's output.

#ifndef SINGA_NET_INFERENCE_NET_H_
#define SINGA_NET_INFERENCE_NET_H_

#include <set>

#include "net/passes.h"

namespace singa {

// It points into the job.
struct InferenceNet {
  // Throws InputError if the output is ambiguous, or depends on anything but
  // the values of one built-in input layer.
  static InferenceNet Of(const Job& job);

  Phase phase = kTest;  // Whose layers it has.
  const LayerProto* input = nullptr;
  const LayerProto* end = nullptr;
  // Whose output the net gives: that of `end`, or if that OnlyJudges, of its
  // first source.
  const LayerProto* value = nullptr;
  std::set<const LayerProto*> layers{};  // From `input` to `end`.
  bool classifies = false;  // Whether the output is a probability per class.
  bool adds_softmax =
      false;  // Whether it takes a softmax after `end` for that.
};

// Whether a layer reports on, ranks or writes its first source.
bool OnlyJudges(const LayerProto& layer);

// shapes.cc: as the pass, for `net`. Its last node hands the output to the
// host. `request.phase` is kTest, whatever net the layers come from.
Graph InferShapes(const Job& job, const PlanRequest& request,
                  const InferenceNet& net);

// Runs the passes that follow BindParams on such a graph.
Plan LowerInference(const Graph& graph, const PlanRequest& request,
                    const ParamTable& params);

}  // namespace singa

#endif  // SINGA_NET_INFERENCE_NET_H_
