#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace canter {

/// The base of every exception that Canter throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A wrong option, shape or space, or an environment that breaks its contract.
struct InvalidArgument : Error {
  using Error::Error;
};

/// For a factory of your own to refuse a network with. The native engine runs them all.
struct NeedsLibtorch : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

/// A NaN or an infinity in an observation, a reward or a loss.
struct NumericError : Error {
  using Error::Error;
};

/// A file that cannot be read or written, or that does not hold what was asked for.
struct FileError : Error {
  using Error::Error;
};

template <class Exception = InvalidArgument, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> message,
                                                 Args&&... args) {
  throw Exception(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws "unknown <what> '<name>'", with the nearest of `known` or, if none is near, all of them.
[[noreturn]] void fail_unknown(std::string_view what, std::string_view name,
                               std::span<const std::string_view> known);

/// Refuses a size beyond the memory that it may use before the allocation can kill the process.
void require_memory(double bytes, std::string_view what);

/// Takes a sentence about something that is no error, but that the user should know.
using WarningHandler = std::function<void(const std::string& message)>;
/// The default one, which writes a line to stderr.
void print_warning(const std::string& message);

}  // namespace canter
