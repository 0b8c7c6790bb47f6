#include "model/message_file.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <exception>
#include <stdexcept>

#include "base/error.h"
#include "base/output_file.h"

namespace singa {
namespace {

constexpr int kBufferBytes = 1 << 20;

// Takes the bytes from protobuf, which must not see an exception.
class FileSink final : public google::protobuf::io::CopyingOutputStream {
 public:
  explicit FileSink(OutputFile& file) : file_(file) {}

  bool Write(const void* buffer, int size) override try {
    file_.Append({static_cast<const char*>(buffer), static_cast<size_t>(size)});
    return true;
  } catch (const RunError&) {
    failure_ = std::current_exception();
    return false;
  }

  [[noreturn]] void ThrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
    throw std::logic_error("a message is too large for protobuf");
  }

 private:
  OutputFile& file_;
  std::exception_ptr failure_;
};

}  // namespace

void WriteMessageFile(const std::filesystem::path& path,
                      const google::protobuf::MessageLite& message) {
  AtomicFile file(path);
  FileSink sink(file.draft());
  google::protobuf::io::CopyingOutputStreamAdaptor stream(&sink, kBufferBytes);
  if (!message.SerializeToZeroCopyStream(&stream) || !stream.Flush())
    sink.ThrowFailure();
  file.Commit();
}

}  // namespace singa
