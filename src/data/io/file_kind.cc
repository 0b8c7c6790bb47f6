#include "data/io/file_kind.h"

#include <fmt/format.h>

namespace singa {
namespace {

using namespace std::string_view_literals;

bool HasAt(std::string_view head, size_t offset, std::string_view mark) {
  return head.size() >= offset && head.substr(offset).starts_with(mark);
}

// Text has no control characters, and is mostly ASCII, which a bright image is
// not.
bool IsText(std::string_view head) {
  size_t ascii = 0;
  for (const unsigned char byte : head) {
    if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')
      return false;
    if (byte <= '~') ++ascii;
  }
  return ascii * 10 >= head.size() * 9;
}

bool IsArchive(std::string_view head) {
  return HasAt(head, 257, "ustar") || head.starts_with("PK\3\4") ||
         head.starts_with("\xfd\x37zXZ") || HasAt(head, 4, "1AY&SY") ||
         head.starts_with("\x28\xb5\x2f\xfd") ||
         head.starts_with("\x1f\x8b\x08");
}

// An .npz file is a zip archive whose first member is an array.
bool IsNpz(std::string_view head) {
  constexpr size_t kNameLengthAt = 26;
  constexpr size_t kNameAt = 30;
  if (!head.starts_with("PK\3\4") || head.size() < kNameAt) return false;
  return head.substr(kNameAt, static_cast<unsigned char>(head[kNameLengthAt]))
      .ends_with(".npy");
}

FileKind ImageKind(std::string_view head) {
  if (head.starts_with("\xff\xd8\xff")) return FileKind::kJpeg;
  if (head.starts_with("\x89PNG\r\n\x1a\n")) return FileKind::kPng;
  if (head.starts_with("GIF87a") || head.starts_with("GIF89a"))
    return FileKind::kGif;
  if (head.starts_with("BM") && HasAt(head, 6, "\0\0\0\0"sv))
    return FileKind::kBmp;
  if (HasAt(head, 8, "WEBPVP8")) return FileKind::kWebp;
  for (const std::string_view start :
       {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (head.starts_with(start)) return FileKind::kTiff;
  }
  // HEIC, AVIF, JPEG XL and JPEG 2000.
  for (const std::string_view box :
       {"ftyphei", "ftypmif1", "ftypavif", "JXL \r\n", "jP  \r\n"}) {
    if (HasAt(head, 4, box)) return FileKind::kOtherImage;
  }
  return FileKind::kUnknown;
}

// An IDX file starts with two zeros, an element type and a rank.
bool IsIdx(std::string_view head) {
  return head.size() >= 4 && head.starts_with("\0\0"sv) &&
         "\x08\x09\x0b\x0c\x0d\x0e"sv.find(head[2]) != std::string_view::npos &&
         head[3] != 0;
}

// A kvfile starts with a short key, then a value of 1 byte to 4 GiB; both
// lengths take 8 bytes.
bool IsKvfile(std::string_view head) {
  if (!HasAt(head, 1, "\0\0\0\0\0\0\0"sv)) return false;
  const size_t value_length = 8 + static_cast<unsigned char>(head[0]);
  return !HasAt(head, value_length, "\0\0\0\0"sv) &&
         HasAt(head, value_length + 4, "\0\0\0\0"sv);
}

// A Kaldi archive starts with a key and a blank, then the mark of a binary
// object or a line "[".
bool IsArk(std::string_view head) {
  const size_t blank = head.find(' ');
  if (blank == 0 || blank == std::string_view::npos ||
      head.find_first_of("\0\t\r\n"sv) < blank) {
    return false;
  }
  return HasAt(head, blank, " \0B"sv) || HasAt(head, blank, "  [\n");
}

std::string_view Advice(std::string_view head) {
  if (head.substr(0, head.find('\n')).find(".ark:") != std::string_view::npos) {
    return "it looks like a Kaldi .scp list; name the archives that it points "
           "into, with type: kRecordInput and backend: \"ark\"";
  }
  switch (GuessFileKind(head)) {
    case FileKind::kArchive:
      return "it is an archive or a spreadsheet; unpack it, or save it as CSV";
    case FileKind::kArk:
      return "it looks like a Kaldi archive, which needs type: kRecordInput "
             "and backend: \"ark\"";
    case FileKind::kIdx:
      return "it looks like an IDX file, which needs type: kRecordInput and "
             "backend: \"idx\"";
    case FileKind::kBmp:
    case FileKind::kGif:
    case FileKind::kJpeg:
    case FileKind::kPng:
    case FileKind::kTiff:
    case FileKind::kWebp:
      return "it is an image, which needs type: kRecordInput and backend: "
             "\"images\"";
    case FileKind::kKvfile:
      return "it looks like a kvfile, which needs type: kRecordInput and "
             "backend: \"kvfile\", or type: kShardData";
    case FileKind::kLmdb:
      return "it looks like an LMDB database, which needs type: kLMDBData";
    case FileKind::kNpy:
      return "it is a NumPy array, which needs type: kRecordInput and backend: "
             "\"npy\"";
    case FileKind::kNpz:
      return "it is a .npz archive of several arrays; unzip it, and name its "
             ".npy files in `path` and `label_path`";
    case FileKind::kOtherImage:
      return "it is an image in a format that is not read; save it as JPEG or "
             "PNG";
    case FileKind::kPickle:
      return "it is a Python pickle; for CIFAR-10, download the binary "
             "version, cifar-10-binary.tar.gz";
    case FileKind::kText:
      return "it looks like text, which needs type: kCSVInput and backend: "
             "\"textfile\"";
    case FileKind::kUtf16:
      return "it is UTF-16 text; save it as UTF-8 CSV";
    case FileKind::kUnknown:
      break;
  }
  return "check that it is whole, and that the layer's `type`, and `backend` "
         "if it has one, name its format";
}

}  // namespace

FileKind GuessFileKind(std::string_view head) {
  if (head.starts_with("\x93NUMPY")) return FileKind::kNpy;
  if (const FileKind kind = ImageKind(head); kind != FileKind::kUnknown)
    return kind;
  if (IsNpz(head)) return FileKind::kNpz;
  if (IsArchive(head)) return FileKind::kArchive;
  if (HasAt(head, 16, "\xde\xc0\xef\xbe")) return FileKind::kLmdb;
  if (IsIdx(head)) return FileKind::kIdx;
  if (IsKvfile(head)) return FileKind::kKvfile;
  if (IsArk(head)) return FileKind::kArk;
  // A pickle starts with PROTO, a version, and the start of a dictionary or a
  // frame.
  if (head.starts_with('\x80') &&
      (HasAt(head, 2, "}") || HasAt(head, 2, "\x95")))
    return FileKind::kPickle;
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
    return FileKind::kUtf16;
  if (IsText(head)) return FileKind::kText;
  return FileKind::kUnknown;
}

bool IsImage(FileKind kind) {
  return kind == FileKind::kJpeg || kind == FileKind::kPng ||
         kind == FileKind::kBmp || kind == FileKind::kGif ||
         kind == FileKind::kTiff || kind == FileKind::kWebp ||
         kind == FileKind::kOtherImage;
}

InputError WrongFormat(std::string_view path, std::string_view head,
                       std::string_view expected) {
  return InputError{
      fmt::format("{} is not {}: {}", path, expected, Advice(head))};
}

}  // namespace singa
