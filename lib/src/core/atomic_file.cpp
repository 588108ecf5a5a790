#include "canter/core/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "canter/core/error.hpp"
#include "canter/core/paths.hpp"

namespace canter {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(const fs::path& path) {
  // Write through a symbolic link, and never rename over a device or a folder.
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(expand_home(path), error), error);
  if (error) fail<FileError>("cannot write '{}': {}", path.string(), error.message());
  const fs::file_status old = fs::status(path_, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    fail<FileError>("cannot write '{}': it is not a regular file", path.string());
  }
  fs::create_directories(path_.parent_path(), error);  // if it fails, so does the draft
  draft_ = path_.parent_path() / fmt::format(".canter-{:08x}.draft", std::random_device()());
  descriptor_ = ::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno();
  if (fs::exists(old)) fs::permissions(draft_, old.permissions(), error);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  ::unlink(draft_.c_str());  // there only if commit was not reached
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno != EINTR) {
      fail_with_errno();
    }
  }
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0 || ::rename(draft_.c_str(), path_.c_str()) != 0) fail_with_errno();
  // So that the new name outlives a power cut too. Not every file system can do it.
  const int folder = ::open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  ::fsync(folder);
  ::close(folder);
}

void prepare_to_write(const fs::path& path) { const AtomicFile draft(path); }

void AtomicFile::fail_with_errno() const {
  const std::string reason = std::generic_category().message(errno);
  fail<FileError>("cannot write '{}': {}", path_.string(), reason);
}

}  // namespace canter
