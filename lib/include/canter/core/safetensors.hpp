#pragma once

#include <filesystem>

#include "canter/core/archive.hpp"
#include "canter/core/json.hpp"

namespace canter {

/// The contents of one of Canter's files. See docs/files.md.
struct SavedFile {
  static constexpr int version = 1;

  Json description = Json::object();
  NamedTensors tensors;
};

/// Atomic: whatever happens, `path` holds either the old file or the whole new one.
void write_safetensors(const std::filesystem::path& path, const SavedFile& file);

/// Throws FileError for a file that is cut, altered, foreign or of a later version.
SavedFile read_safetensors(const std::filesystem::path& path);

}  // namespace canter
