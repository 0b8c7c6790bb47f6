// Which worker of a group has which part of a value.

#ifndef SINGA_NET_SHARDING_H_
#define SINGA_NET_SHARDING_H_

#include <cstdint>
#include <tuple>

#include "base/shape.h"

namespace singa {

// Some rows of a value (axis 0), with some of its features (axis 1).
struct Block {
  [[nodiscard]] bool empty() const { return rows == 0 || features == 0; }
  [[nodiscard]] Block Overlap(const Block& other) const;
  // Its shape, as part of a value of shape `whole`.
  [[nodiscard]] Shape In(Shape whole) const;
  [[nodiscard]] int64_t CountIn(const Shape& whole) const;
  bool operator==(const Block&) const = default;

  int64_t first_row = 0, rows = 0;
  int64_t first_feature = 0, features = 0;
};

// The first `holders` workers have something, and the rest nothing.
class Sharding {
 public:
  enum class Kind {
    kRows,      // Each has some samples, as evenly as they divide.
    kFeatures,  // Each has some features.
    kCopies,    // Each has everything.
  };

  // With one holder, all kinds are the same. Rows are divided as `samples` runs
  // of equal length.
  Sharding(Kind kind, int holders, int64_t samples = 1)
      : kind_(holders == 1 ? Kind::kRows : kind),
        holders_(holders),
        samples_(holders > 1 && kind == Kind::kRows ? samples : 1) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] int holders() const { return holders_; }
  // What `count` workers from `worker` on have among them.
  [[nodiscard]] Block BlockOf(const Shape& whole, int worker,
                              int count = 1) const;
  bool operator==(const Sharding&) const = default;
  bool operator<(const Sharding& other) const {
    return std::tie(kind_, holders_, samples_) <
           std::tie(other.kind_, other.holders_, other.samples_);
  }

 private:
  Kind kind_;
  int holders_;
  int64_t samples_;
};

// A value's way from where it is made to where it is read.
struct Reshard {
  // What `receiver` gets from `sender`, which may be itself. Whoever lacks a
  // copy gets it from the first worker.
  [[nodiscard]] Block Handed(int sender, int receiver) const;

  Shape shape;
  Sharding from, to;
  bool exact = false;  // Whether the wire must not round it.
};

}  // namespace singa

#endif  // SINGA_NET_SHARDING_H_
