// Detects a file's format from its first bytes, to explain why it was refused.

#ifndef SINGA_DATA_IO_FILE_KIND_H_
#define SINGA_DATA_IO_FILE_KIND_H_

#include <string>
#include <string_view>

#include "base/error.h"

namespace singa {

// UTF-8's byte-order mark, which some editors put at the start of a text.
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

enum class FileKind {
  kUnknown,
  kArchive,
  kArk,
  kBmp,
  kGif,
  kIdx,
  kJpeg,
  kKvfile,
  kLmdb,
  kNpy,
  kNpz,
  kOtherImage,
  kPickle,
  kPng,
  kText,
  kTiff,
  kUtf16,
  kWebp,
};

FileKind GuessFileKind(std::string_view head);

// Whether `kind` is that of an image, even one that cannot be decoded.
bool IsImage(FileKind kind);

// The error for a file that is not `expected`, such as "an IDX file". It says
// what `head` looks like and how to read that.
InputError WrongFormat(std::string_view path, std::string_view head,
                       std::string_view expected);

}  // namespace singa

#endif  // SINGA_DATA_IO_FILE_KIND_H_
