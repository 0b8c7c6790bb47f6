// How the ranks of a test double for NCCL reach each other, in one process or
// several: each message is a temporary file, which its receiver removes.

#ifndef SINGA_TEST_ACCELERATOR_WIRE_H_
#define SINGA_TEST_ACCELERATOR_WIRE_H_

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace singa::simulated {

// One rank's end. The messages between two ranks have one order.
class Wire {
 public:
  static std::string NewId() {
    std::random_device random;
    return fmt::format("singa-wire-{:x}-{:x}", random(), random());
  }

  Wire(const std::string& id, int rank, int size)
      : stem_(std::filesystem::temp_directory_path() / id),
        rank_(rank),
        sent_(size),
        taken_(size) {}
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  // Removes what a failed call has left, in both directions.
  ~Wire() {
    std::error_code ignored;
    for (int peer = 0; peer < size(); ++peer) {
      while (std::filesystem::remove(Path(rank_, peer, --sent_[peer]), ignored))
        continue;
      while (
          std::filesystem::remove(Path(peer, rank_, taken_[peer]++), ignored))
        continue;
    }
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(sent_.size()); }

  // Returns the file, which exists until `peer` has taken it.
  std::string Put(int peer, char kind, std::span<const std::byte> bytes) {
    std::string path = Path(rank_, peer, sent_[peer]++);
    std::ofstream(path + ".part", std::ios::binary)
        .put(kind)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    std::filesystem::rename(path + ".part", path);
    return path;
  }

  // Returns false if nothing has come. Throws RunError if `peer` has sent
  // something else.
  bool Take(int peer, char kind, std::span<std::byte> bytes) {
    const std::string path = Path(peer, rank_, taken_[peer]);
    std::ifstream file(path, std::ios::binary);
    if (!file) return false;
    if (file.get() != kind ||
        !file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)) ||
        file.peek() != EOF)
      throw RunError(
          fmt::format("ranks {} and {} disagree about a call", peer, rank_));
    ++taken_[peer];
    std::filesystem::remove(path);
    return true;
  }

 private:
  [[nodiscard]] std::string Path(int from, int to, int64_t number) const {
    return fmt::format("{}.{}.{}.{}", stem_, from, to, number);
  }

  std::string stem_;
  int rank_;
  std::vector<int64_t> sent_, taken_;  // By peer.
};

// One rank's part in calls that run at once, as those of an NCCL group do. They
// end only when all that they send has been taken.
class Call {
 public:
  explicit Call(Wire& wire) : wire_(&wire) {}

  void Send(int peer, std::span<float> values) {
    sends_.push_back({peer, 'p', std::as_writable_bytes(values)});
  }
  void Receive(int peer, std::span<float> values) {
    receives_.push_back({peer, 'p', std::as_writable_bytes(values)});
  }
  void Broadcast(int root, std::span<float> values) {
    if (root == wire_->rank()) return SendToAll('b', values);
    receives_.push_back({root, 'b', std::as_writable_bytes(values)});
  }
  void Reduce(int root, std::span<float> values) {
    if (root == wire_->rank()) return AddFromAll('r', values);
    sends_.push_back({root, 'r', std::as_writable_bytes(values)});
  }
  void AllReduce(std::span<double> values) {
    SendToAll('a', values);
    AddFromAll('a', values);
  }

  // Does what it can without waiting, and returns whether all is done.
  bool Poll() {
    // What a call receives may land before it has read what it sends.
    for (const Piece& piece : receives_) {
      if (!sends_.empty() && !piece.bytes.empty())
        piece.bytes[0] = std::byte{0xff};
    }
    for (const Piece& piece : std::exchange(sends_, {}))
      files_.push_back(wire_->Put(piece.peer, piece.kind, piece.bytes));
    std::vector<bool> is_late(wire_->size());
    std::erase_if(receives_, [&](const Piece& piece) {
      is_late[piece.peer] = is_late[piece.peer] ||
                            !wire_->Take(piece.peer, piece.kind, piece.bytes);
      return !is_late[piece.peer];
    });
    if (!receives_.empty()) return false;
    for (const auto& sum : std::exchange(sums_, {})) sum();
    std::erase_if(files_, [](const std::string& path) {
      return !std::filesystem::exists(path);
    });
    return files_.empty();
  }

 private:
  struct Piece {
    int peer;
    char kind;
    std::span<std::byte> bytes;
  };

  void SendToAll(char kind, auto values) {
    for (int peer = 0; peer < wire_->size(); ++peer) {
      if (peer != wire_->rank())
        sends_.push_back({peer, kind, std::as_writable_bytes(values)});
    }
  }

  template <typename T>
  void AddFromAll(char kind, std::span<T> values) {
    const auto terms = std::make_shared<std::vector<std::vector<T>>>(
        wire_->size(), std::vector<T>(values.size()));
    for (int peer = 0; peer < wire_->size(); ++peer) {
      if (peer != wire_->rank())
        receives_.push_back(
            {peer, kind, std::as_writable_bytes(std::span((*terms)[peer]))});
    }
    sums_.emplace_back([terms, values, rank = wire_->rank()] {
      std::ranges::copy(values, (*terms)[rank].begin());
      std::ranges::fill(values, 0);
      for (const std::vector<T>& term : *terms) {
        for (size_t i = 0; i < values.size(); ++i) values[i] += term[i];
      }
    });
  }

  Wire* wire_;
  std::vector<Piece> sends_, receives_;
  std::vector<std::function<void()>> sums_;
  std::vector<std::string> files_;  // Sent, and not yet taken.
};

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_WIRE_H_
