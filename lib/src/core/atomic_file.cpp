#include "canter/core/atomic_file.hpp"

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "canter/core/error.hpp"
#include "canter/core/paths.hpp"
#include "core/os.hpp"

namespace canter {

namespace fs = std::filesystem;

AtomicFile::AtomicFile(const fs::path& path) {
  // Write through a symbolic link, and never rename over a device or a folder.
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(expand_home(path), error), error);
  if (error) fail<FileError>("cannot write '{}': {}", to_utf8(path), error.message());
  const fs::file_status old = fs::status(path_, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    fail<FileError>("cannot write '{}': it is not a regular file", to_utf8(path));
  }
  fs::create_directories(path_.parent_path(), error);  // if it fails, so does the draft
  draft_ = path_.parent_path() / fmt::format(".canter-{:08x}.draft", std::random_device()());
  descriptor_ = os::create_file(draft_);
  if (descriptor_ < 0) fail_with_errno();
  if (fs::exists(old)) fs::permissions(draft_, old.permissions(), error);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) os::close_file(descriptor_);
  std::error_code was_committed;
  fs::remove(draft_, was_committed);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::int64_t written = os::write_some(descriptor_, bytes);
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno != EINTR) {
      fail_with_errno();
    }
  }
}

void AtomicFile::commit() {
  if (os::flush_to_disk(descriptor_) != 0) fail_with_errno();
  os::close_file(std::exchange(descriptor_, -1));  // Windows renames no open file
  std::error_code error;
  fs::rename(draft_, path_, error);
  if (error) fail<FileError>("cannot write '{}': {}", to_utf8(path_), error.message());
  os::flush_folder(path_.parent_path());
}

void prepare_to_write(const fs::path& path) { const AtomicFile draft(path); }

void AtomicFile::fail_with_errno() const {
  const std::string reason = std::generic_category().message(errno);
  fail<FileError>("cannot write '{}': {}", to_utf8(path_), reason);
}

}  // namespace canter
