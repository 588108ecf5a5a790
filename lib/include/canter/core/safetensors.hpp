#pragma once

#include <filesystem>

#include "canter/core/archive.hpp"
#include "canter/core/json.hpp"

namespace canter {

/// The contents of one of Canter's files. See docs/files.md.
struct SavedFile {
  static constexpr int version = 2;

  Json description = Json::object();
  NamedTensors tensors;
  WarningHandler warn = print_warning;  ///< is told if writing it has to move another file aside
};

/// Atomic: whatever happens, `path` holds either the old file or the whole new one. An old one
/// that holds more work than this, such as a longer run's checkpoint, is kept under another name.
void write_safetensors(const std::filesystem::path& path, const SavedFile& file);

/// Throws FileError for a file that is cut, altered, foreign or of a later version. One of an
/// earlier version is brought up to date.
SavedFile read_safetensors(const std::filesystem::path& path);

}  // namespace canter
