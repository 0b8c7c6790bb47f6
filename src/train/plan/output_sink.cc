#include "train/plan/output_sink.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <map>
#include <system_error>

namespace singa {

OutputSink::OutputSink(const Job& job, const LayerProto& layer,
                       const DatasetMetadata& metadata, bool resumed)
    : layer_(layer) {
  if (layer.type() == kCharRNNOutput) {
    vocabulary_ = Vocabulary::Of(
        job, layer.char_rnn_conf(),
        metadata.size() == 1 ? &metadata.begin()->second : nullptr);
  } else {
    file_.emplace(job, layer, resumed);
  }
}

void OutputSink::Write(std::span<const float> values, int64_t width,
                       std::span<const int32_t> labels) {
  if (file_) return file_->Write(values, width, labels);
  const Vocabulary& vocabulary = vocabulary_.value();
  std::string text;
  for (const float value : values) {
    const int index = IndexOf(value, vocabulary.size());
    if (index < 0) {
      throw RunError(fmt::format(
          "layer \"{}\" got {}, but {} has the indices 0 to {}; give it the "
          "vocabulary that the net was trained with",
          layer_.name(), value, vocabulary.name(), vocabulary.size() - 1));
    }
    text += vocabulary.ByteAt(index);
  }
  PrintText(text);
}

void OpenSinks(const Job& job, bool resumed, RunPlan& plan, Log& log) {
  std::map<const LayerProto*, std::shared_ptr<OutputSink>> sinks;
  for (std::optional<PhasePlan>* phase :
       {&plan.train, &plan.validation, &plan.test}) {
    if (!*phase) continue;
    for (const OutputPort& port : (*phase)->net.outputs) {
      std::shared_ptr<OutputSink>& sink = sinks[port.conf];
      if (!sink) {
        sink = std::make_shared<OutputSink>(job, *port.conf, plan.metadata,
                                            resumed);
        const SampleWriter* file = sink->file();
        if (file != nullptr && file->path() != port.conf->store_conf().path(0))
          log.Warning(fmt::format(
              "another run is writing {}, so layer \"{}\" writes {}",
              port.conf->store_conf().path(0), port.conf->name(),
              file->path()));
      }
      (*phase)->sinks.push_back(sink);
    }
  }
}

void PrintText(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0)
    throw RunError("cannot write to standard output: " +
                   std::generic_category().message(errno));
}

}  // namespace singa
