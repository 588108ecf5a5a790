#include "core/os.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <thread>

#ifdef _WIN32

#include <io.h>
#include <sys/stat.h>
#include <windows.h>

namespace canter::os {

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

int allowed_cores() { return static_cast<int>(std::thread::hardware_concurrency()); }

double physical_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) != 0 ? static_cast<double>(status.ullTotalPhys) : HUGE_VAL;
}

double address_space_limit() { return HUGE_VAL; }

std::filesystem::path home_folder() {
  const wchar_t* home = _wgetenv(L"USERPROFILE");
  return home != nullptr ? home : L"";
}

int create_file(const std::filesystem::path& path) {
  return _wopen(path.c_str(), _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY | _O_NOINHERIT,
                _S_IREAD | _S_IWRITE);
}

std::int64_t write_some(int file, std::span<const std::byte> bytes) {
  const auto count = static_cast<unsigned>(std::min<std::size_t>(bytes.size(), 1U << 30U));
  return _write(file, bytes.data(), count);
}

int flush_to_disk(int file) { return _commit(file); }
void close_file(int file) { _close(file); }
void flush_folder(const std::filesystem::path& /*folder*/) {}

}  // namespace canter::os

#else

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

namespace canter::os {

int process_id() { return getpid(); }

int allowed_cores() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double address_space_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 ? static_cast<double>(limit.rlim_cur) : HUGE_VAL;
}

std::filesystem::path home_folder() {
  const char* home = std::getenv("HOME");
  return home != nullptr ? home : "";
}

int create_file(const std::filesystem::path& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

std::int64_t write_some(int file, std::span<const std::byte> bytes) {
  return write(file, bytes.data(), std::min<std::size_t>(bytes.size(), 1U << 30U));
}

int flush_to_disk(int file) { return fsync(file); }
void close_file(int file) { close(file); }

void flush_folder(const std::filesystem::path& folder) {
  const int opened = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0) return;
  fsync(opened);
  close(opened);
}

}  // namespace canter::os

#endif
