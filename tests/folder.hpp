#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <random>
#include <string>

namespace canter::test {

/// A folder that is removed with its contents.
class Folder {
 public:
  Folder() { std::filesystem::create_directory(path_); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  auto files() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / fmt::format("canter-{}", std::random_device()());
};

}  // namespace canter::test
