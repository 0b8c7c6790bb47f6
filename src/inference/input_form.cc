#include "inference/input_form.h"

#include <algorithm>

#include "data/loader/feed.h"
#include "data/loader/store.h"
#include "train/plan/layer_facts.h"
#include "train/plan/run_plan.h"

namespace singa {
namespace {

InputForm OfText(const Job& job, const LayerProto& layer) {
  const CharRNNProto& conf = layer.char_rnn_conf();
  InputForm form{&layer, conf.batchsize()};
  form.facts.shape = {conf.unroll_len()};
  form.facts.outputs =
      form.vocabulary.emplace(Vocabulary::Of(job, conf)).size();
  return form;
}

}  // namespace

InputForm InputForm::Of(const Job& job, Phase phase, const LayerProto& layer,
                        const DataFacts& stored,
                        const std::string& other_data) {
  if (layer.type() == kCharRNN) return OfText(job, layer);
  const Store store(job, layer);
  const StoreProto& conf = layer.store_conf();
  InputForm form{&layer, store.batch_size()};
  InputFacts& facts = form.facts;
  if (const InputFacts* found = FindFacts(job, phase, layer, stored)) {
    facts = *found;
  } else if (conf.shape().empty()) {
    facts.shape = Feed::Open(job, layer, {.path = other_data})->sample_shape();
  }
  if (!conf.shape().empty())
    facts.shape.assign(conf.shape().begin(), conf.shape().end());

  if (facts.label_kind == LabelKind::kNone &&
      store.label_kind() == LabelKind::kRealValue) {
    facts.label_kind = LabelKind::kRealValue;
    facts.outputs = std::max(conf.label_column_size(), 1);
  }
  // Classes that the data named keep their names and their order.
  if (!conf.class_name().empty() && facts.label_kind != LabelKind::kClassName) {
    facts.class_names.assign(conf.class_name().begin(),
                             conf.class_name().end());
    facts.outputs = conf.class_name_size();
  }
  return form;
}

InputSignature& InputForm::AddTo(PlanRequest& request, int64_t samples) const {
  if (vocabulary)
    request.vocabulary = std::max(request.vocabulary, facts.outputs);
  InputSignature& input = request.inputs[layer->name()] =
      SignatureOf(*layer, facts.shape, samples);
  input.outputs = facts.outputs;
  return input;
}

}  // namespace singa
