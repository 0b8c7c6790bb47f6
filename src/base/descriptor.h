// Ownership of an open file descriptor.

#ifndef SINGA_BASE_DESCRIPTOR_H_
#define SINGA_BASE_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace singa {

class Descriptor {
 public:
  Descriptor() = default;
  // Takes what open() returned, which may be -1.
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

}  // namespace singa

#endif  // SINGA_BASE_DESCRIPTOR_H_
