#include "net/traffic.h"

#include <algorithm>
#include <map>
#include <utility>

namespace singa {
namespace {

using Kind = Spread::Kind;

struct Flow {
  int64_t in = 0, out = 0;
};

// What passes between `count` workers from `first` on and all the others. It
// takes no pass over pairs of workers, which a large group has too many of.
Flow FlowOf(const Move& move, int first, int count) {
  const Shape& shape = move.shape;
  const bool copied = move.from.kind() == Kind::kCopies;
  // Of several copies, only the first is handed out, to those who have none.
  const int first_receiver = copied ? move.from.holders() : 0;
  const Block source = (copied ? Spread(Kind::kRows, 1) : move.from)
                           .BlockOf(shape, first, count);

  const int receivers = std::max(move.to.holders() - first_receiver, 0);
  Flow flow;
  flow.out = move.to.kind() == Kind::kCopies
                 ? receivers * source.CountIn(shape)
                 : move.to.BlockOf(shape, first_receiver, receivers)
                       .Overlap(source)
                       .CountIn(shape);
  for (int worker = std::max(first, first_receiver); worker < first + count;
       ++worker) {
    const Block needed = move.to.BlockOf(shape, worker);
    const int64_t near = needed.Overlap(source).CountIn(shape);
    flow.in += needed.CountIn(shape) - near;
    flow.out -= near;
  }
  return flow;
}

}  // namespace

Traffic Traffic::Of(const Move& move, int together) {
  const int workers = std::max(move.from.holders(), move.to.holders());
  Traffic traffic;
  for (int first = 0; first < workers; first += together) {
    const Flow flow = FlowOf(move, first, std::min(together, workers - first));
    traffic.between_processes += flow.in;
    traffic.busiest_link = std::max({traffic.busiest_link, flow.in, flow.out});
  }
  for (int worker = 0; worker < workers; ++worker) {
    const Flow flow = FlowOf(move, worker, 1);
    traffic.busiest_worker =
        std::max({traffic.busiest_worker, flow.in, flow.out});
  }
  traffic.peers = traffic.busiest_worker > 0 ? workers - 1 : 0;
  return traffic;
}

std::vector<StepMove> MovesOfStep(const std::vector<LayerSummary>& layers,
                                  const NetSplit& splits) {
  const int workers = BusyWorkers(splits);
  std::vector<StepMove> moves;
  std::map<std::pair<Edge, Spread>, size_t> places;  // Among the moves.
  for (int i = 0; i < std::ssize(layers); ++i) {
    for (int input = 0; input < std::ssize(layers[i].sources); ++input) {
      const Edge source = layers[i].sources[input];
      std::optional<Move> move = MoveOf(layers, splits, i, input);
      if (!move) continue;
      const auto [place, is_new] =
          places.try_emplace({source, move->to}, moves.size());
      if (is_new) moves.push_back({std::move(*move), i});
      moves[place->second].returns |= layers[i].returns_gradient[input];
    }
    for (const ParamSpec& spec : layers[i].traits.params) {
      if (std::optional<Move> move = MoveOfStatistic(spec, splits[i], workers))
        moves.push_back({std::move(*move), i});
    }
  }
  return moves;
}

}  // namespace singa
