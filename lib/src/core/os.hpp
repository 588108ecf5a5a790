#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

// All that differs between Linux, macOS and Windows.
namespace canter::os {

int process_id();
/// Those that this process may be scheduled on.
int allowed_cores();
/// In bytes. A limit that there is not is infinite.
double physical_memory();
double address_space_limit();
/// Empty if it is not known.
std::filesystem::path home_folder();

// Files by descriptor, since a stream cannot be flushed to the disk. A failure gives -1 and errno.

/// Fails if the file is there already.
int create_file(const std::filesystem::path& path);
/// Returns how many it has written, which may be fewer.
std::int64_t write_some(int file, std::span<const std::byte> bytes);
int flush_to_disk(int file);
void close_file(int file);
/// So that a new name outlives a power cut too, where the file system can do that.
void flush_folder(const std::filesystem::path& folder);

}  // namespace canter::os
