// liblmdb maps a file and trusts it, so a damaged page can crash the process.
// A child process therefore walks the database, and reports only where each
// value lies. The values are then read like those of any other file.

#include "data/records/lmdb_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <lmdb.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

// What the child sends: any number of kValue, then one of another kind.
struct WalkMessage {
  enum Kind : int64_t { kValue, kEnd, kDamaged, kSystemError };

  Kind kind = kDamaged;
  int64_t offset = 0;  // A value's offset in the file.
  // A value's bytes, or an errno.
  int64_t number = 0;
};

// Where the mapping that holds `address` begins, which liblmdb does not tell.
uintptr_t StartOfMapping(const void* address) {
  const auto inside = reinterpret_cast<uintptr_t>(address);
  std::ifstream maps("/proc/self/maps");
  uintptr_t start = 0;
  uintptr_t end = 0;
  char dash = 0;
  while (maps >> std::hex >> start >> dash >> end) {
    if (start <= inside && inside < end) return start;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return 0;
}

// Runs in the child, whose exit frees everything. Returns the last message.
WalkMessage SendValues(const std::string& path, int64_t file_size, FILE* pipe) {
  MDB_env* env = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_dbi database = 0;
  MDB_cursor* cursor = nullptr;
  int status = mdb_env_create(&env);
  // The size that the file asks for is often a terabyte.
  if (status == 0) status = mdb_env_set_mapsize(env, file_size);
  if (status == 0) {
    status = mdb_env_open(env, path.c_str(),
                          MDB_RDONLY | MDB_NOLOCK | MDB_NOSUBDIR, 0);
  }
  if (status > 0) return {.kind = WalkMessage::kSystemError, .number = status};
  MDB_stat tree{};
  // Free pages may lie past the end of a whole file, but no part of a page.
  if (status != 0 || mdb_env_stat(env, &tree) != 0 || tree.ms_psize == 0 ||
      file_size % tree.ms_psize != 0)
    return {.kind = WalkMessage::kDamaged};
  // Bounds the walk, even if the pages form a loop.
  if (tree.ms_entries > static_cast<size_t>(file_size) ||
      mdb_txn_begin(env, nullptr, MDB_RDONLY, &transaction) != 0 ||
      mdb_dbi_open(transaction, nullptr, 0, &database) != 0 ||
      mdb_cursor_open(transaction, database, &cursor) != 0) {
    return {.kind = WalkMessage::kDamaged};
  }

  MDB_val key{};
  MDB_val value{};
  uintptr_t start = 0;
  for (size_t i = 0; i < tree.ms_entries; ++i) {
    if (mdb_cursor_get(cursor, &key, &value, MDB_NEXT) != 0)
      return {.kind = WalkMessage::kDamaged};
    if (i == 0) start = StartOfMapping(key.mv_data);
    const WalkMessage message{
        .kind = WalkMessage::kValue,
        .offset = static_cast<int64_t>(
            reinterpret_cast<uintptr_t>(value.mv_data) - start),
        .number = static_cast<int64_t>(value.mv_size)};
    if (std::fwrite(&message, sizeof(message), 1, pipe) != 1) _exit(1);
  }
  const bool more =
      mdb_cursor_get(cursor, &key, &value, MDB_NEXT) != MDB_NOTFOUND;
  return {.kind = more ? WalkMessage::kDamaged : WalkMessage::kEnd};
}

// A fault then ends the child with no message or core file, and none of the
// parent's signal handlers runs in it.
void FailQuietly() {
  close(STDERR_FILENO);
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGSEGV}) {
    std::signal(fault, [](int) { _exit(1); });
    sigdelset(&blocked, fault);
  }
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

RunError CannotRead(const std::string& path, int error) {
  return RunError{fmt::format("cannot read the database \"{}\": {}", path,
                              std::generic_category().message(error))};
}

// The child process that walks the database. It waits for nothing but the disk
// and this reader.
class Walker {
 public:
  Walker(const std::string& path, int64_t file_size) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw CannotRead(path, errno);
    messages_.reset(fdopen(ends[0], "r"));
    const Pipe sender(fdopen(ends[1], "w"));
    if (!messages_ || !sender) throw CannotRead(path, errno);
    child_ = fork();
    if (child_ < 0) throw CannotRead(path, errno);
    if (child_ > 0) return;
    messages_.reset();
    RunChild(path, file_size, sender.get());
  }
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;
  ~Walker() {
    messages_.reset();  // The child ends at its next write.
    while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  // The child's next message; kDamaged if the child has died.
  WalkMessage Next() {
    WalkMessage message;
    return std::fread(&message, sizeof(message), 1, messages_.get()) == 1
               ? message
               : WalkMessage();
  }

 private:
  struct Close {
    void operator()(FILE* file) const { std::fclose(file); }
  };
  using Pipe = std::unique_ptr<FILE, Close>;

  [[noreturn]] static void RunChild(const std::string& path, int64_t file_size,
                                    FILE* pipe) noexcept {
    FailQuietly();
    const WalkMessage last = SendValues(path, file_size, pipe);
    std::fwrite(&last, sizeof(last), 1, pipe);
    std::fflush(pipe);
    _exit(0);
  }

  Pipe messages_;
  pid_t child_ = -1;
};

}  // namespace

std::string LmdbPath(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  const std::filesystem::path folder = path;
  if (!exists(folder / "data.mdb", ignored) &&
      exists(folder / "CURRENT", ignored)) {
    throw InputError(
        fmt::format("{} is a LevelDB database, not LMDB; write it again with "
                    "convert_imageset's -backend lmdb",
                    path));
  }
  return folder / "data.mdb";
}

ByteStore ScanLmdb(const std::string& path, int64_t memory_limit,
                   const std::function<void(const KvEntry&)>& visit) {
  ByteStream stream(path);
  if (stream.gzipped()) {
    throw InputError(fmt::format(
        "{} is gzipped, which an LMDB database cannot be; unpack it", path));
  }
  if (GuessFileKind(stream.head()) != FileKind::kLmdb)
    throw WrongFormat(path, stream.head(), "an LMDB database");
  ByteStore contents = ByteStore::Load(stream, memory_limit);

  const auto is_value = [size = contents.size()](const WalkMessage& message) {
    return message.kind == WalkMessage::kValue && message.offset >= 0 &&
           message.offset <= size && message.number >= 0 &&
           message.number <=
               std::min<int64_t>(size - message.offset, INT32_MAX);
  };
  Walker walker(path, contents.size());
  std::vector<std::byte> scratch;
  int64_t entries = 0;
  WalkMessage message = walker.Next();
  for (; is_value(message); message = walker.Next()) {
    visit({.number = ++entries,
           .offset = message.offset,
           .value = contents.View(message.offset, message.number, scratch)});
  }

  if (message.kind == WalkMessage::kSystemError) {
    throw InputError(fmt::format(
        "cannot open or map {}: {}; unless a limit such as ulimit -v forbids "
        "that, the database is damaged, so copy or write it again",
        path, mdb_strerror(static_cast<int>(message.number))));
  }
  if (message.kind != WalkMessage::kEnd) {
    throw InputError(fmt::format(
        "{} is damaged or cut off; copy or write the database again", path));
  }
  if (entries == 0) {
    throw InputError(fmt::format(
        "{} has no entries; a database needs at least one record", path));
  }
  return contents;
}

}  // namespace singa
