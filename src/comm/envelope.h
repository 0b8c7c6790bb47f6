// The first of a message's two frames. The second is the payload, as it is.

#ifndef SINGA_COMM_ENVELOPE_H_
#define SINGA_COMM_ENVELOPE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "comm/transport.h"

namespace singa {

// "SNG" and the version of the wire format.
inline constexpr std::array<char, 4> kEnvelopeMagic = {'S', 'N', 'G', 2};

struct Envelope {
  std::array<char, 4> magic = kEnvelopeMagic;
  int32_t rank = 0;  // The sender's rank.
  int64_t job_id = 0;
  // How many messages that process has sent to this node before.
  uint64_t sequence = 0;
  Header header;
  // A process's generation tells it from others that have had its rank: it is
  // the number of restarts that the job had seen when the process began.
  int32_t generation = 0;
  int32_t receiver_generation = 0;
};

// An Envelope travels as it lies in memory.
static_assert(sizeof(Envelope) == 56);
static_assert(std::endian::native == std::endian::little);

// The process at which an envelope has arrived.
struct Addressee {
  int64_t job_id = 0;
  int ranks = 1;  // How many ranks the job has.
  int nodes = 1;
  int generation = 0;
};

// Gives nothing unless `frame` is an envelope of this version, from a rank and
// a node that the job has, and meant for this very process.
inline std::optional<Envelope> ReadEnvelope(std::span<const std::byte> frame,
                                            const Addressee& self) {
  if (frame.size() != sizeof(Envelope)) return std::nullopt;
  Envelope envelope;
  std::memcpy(&envelope, frame.data(), sizeof(Envelope));
  const bool valid = envelope.magic == kEnvelopeMagic &&
                     envelope.job_id == self.job_id && envelope.rank >= 0 &&
                     envelope.rank < self.ranks && envelope.header.from >= 0 &&
                     envelope.header.from < self.nodes &&
                     envelope.generation >= 0 &&
                     envelope.receiver_generation == self.generation;
  return valid ? std::optional(envelope) : std::nullopt;
}

}  // namespace singa

#endif  // SINGA_COMM_ENVELOPE_H_
