#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace canter {

/// Writes beside `path` and renames over it on commit, so that no reader sees half a file. It makes
/// the folder if that is missing.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();
  /// With links followed.
  const std::filesystem::path& path() const { return path_; }

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

/// Makes the folder, and throws now if the file could not be written later.
void prepare_to_write(const std::filesystem::path& path);

}  // namespace canter
