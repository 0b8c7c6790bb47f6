// The job for a text: a GRU that predicts its next byte.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "data/loader/data_loader.h"
#include "init/job_draft.h"
#include "train/support/log.h"

namespace singa {
namespace {

constexpr int64_t kTimeSteps = 32;

std::string TextInput(const std::string& path, int64_t batch_size) {
  return fmt::format(
      "layer {{ name: \"text\" type: kCharRNN char_rnn_conf {{ path: {} "
      "batchsize: {} unroll_len: {} }} }}",
      JobString(path), batch_size, kTimeSteps);
}

}  // namespace

JobDraft DraftTextJob(const InitRequest& request, Log& log) {
  if (!request.labels.empty() || !request.store_fields.empty()) {
    throw InputError(
        "-task generate learns a whole text, which has no columns; leave out "
        "-label and -override");
  }
  const auto [windows, vocabulary] =
      UseDraft(fmt::format("neuralnet {{ {} }}", TextInput(request.data, 1)),
               [](const Job& job, const LayerProto& input) {
                 const auto text = DataLoader::Open(job, input);
                 return std::pair(text->samples(), text->vocabulary());
               });
  log.Plain(fmt::format("{}: a text of {} different bytes", request.data,
                        vocabulary));

  const int64_t batch_size = std::clamp<int64_t>(windows / 32, 1, 32);
  const int64_t epoch_steps = windows / batch_size;
  const int64_t epochs = std::clamp<int64_t>(4000 / epoch_steps, 1, 20);
  constexpr const char* kText =
      R"(epochs: {epochs}  # Passes over the text. With too many, the net learns it by heart.
disp_freq: {period}

updater {{ type: kAdam learning_rate {{ type: kCosine base_lr: 0.008 }} }}

neuralnet {{
  unroll_len: {steps}  # A batch has this many bytes from each of `batchsize` places in the text.
  carry_state: true  # It goes on where the batch before ended.
  {input}
  layer {{ name: "vectors" type: kEmbedding srclayers: "text" embedding_conf {{ feature_dim: 32 }} }}
  layer {{ name: "gru" type: kGRU srclayers: "vectors" gru_conf {{ dim_hidden: 256 }} }}
  # A score for each different byte of the text.
  layer {{ name: "scores" type: kInnerProduct srclayers: "gru" innerproduct_conf {{ num_output: {bytes} }} }}
  layer {{ name: "loss" type: kSoftmaxLoss srclayers: ["scores", "text"] }}
}}
)";
  return {fmt::format(
              kText, fmt::arg("epochs", epochs),
              fmt::arg("period", CeilDiv(epochs * epoch_steps, int64_t{20})),
              fmt::arg("steps", kTimeSteps),
              fmt::arg("input", TextInput(request.data, batch_size)),
              fmt::arg("bytes", vocabulary)),
          "-generate 200"};
}

}  // namespace singa
