#include "core/earlier_work.hpp"

#include "canter/core/paths.hpp"

namespace canter {
namespace {

struct Work {
  explicit Work(const Json& description) {
    if (!description.is_object()) return;
    const auto count = [&](const char* name) {
      const Json number = description.value(name, Json());
      return number.is_number_integer() ? number.get<std::int64_t>() : 0;
    };
    kind = description.value("kind", Json());
    steps = count("steps");
    updates = count("updates");
  }

  /// Saving a policy over a policy, or demonstrations over demonstrations, is asking for just that.
  bool outweighs(const Work& next) const {
    if (kind.is_null() || (kind == next.kind && kind != "checkpoint")) return false;
    if (kind == "demonstrations" || (kind == "checkpoint" && next.kind != kind)) return true;
    return std::pair(steps, steps > 0 ? 0 : updates) > std::pair(next.steps, next.updates);
  }

  Json kind;
  std::int64_t steps = 0;
  std::int64_t updates = 0;  // which is all that pretraining has to show
};

/// "run.safetensors" becomes "run.20000-steps.safetensors", or that with a number if it is taken.
std::filesystem::path free_path_beside(const std::filesystem::path& path,
                                       const std::string& label) {
  for (int number = 1;; ++number) {
    auto aside = path;
    aside.replace_extension() +=
        fmt::format(".{}{}", label, number > 1 ? fmt::format("-{}", number) : "");
    aside += path.extension();
    if (std::error_code unreadable; !std::filesystem::exists(aside, unreadable)) return aside;
  }
}

}  // namespace

void commit_beside_earlier_work(AtomicFile& draft, const SavedFile& file, const Json& old) {
  const Work earlier(old);
  if (!earlier.outweighs(Work(file.description))) return draft.commit();

  const bool is_run = earlier.kind != "demonstrations";
  const auto aside = free_path_beside(
      draft.path(), is_run ? fmt::format("{}-steps", earlier.steps) : "demonstrations");
  std::error_code error;
  std::filesystem::rename(draft.path(), aside, error);
  if (error) {
    fail<FileError>("cannot write '{}': it holds more work, which cannot be moved aside: {}",
                    to_utf8(draft.path()), error.message());
  }
  draft.commit();
  if (!file.warn) return;
  file.warn(
      is_run ? fmt::format("'{}' held more work, a run of {} steps, which is now '{}': to resume "
                           "it, load that file and go on training",
                           to_utf8(draft.path()), earlier.steps, to_utf8(aside))
             : fmt::format("'{}' held demonstrations, which are now '{}'", to_utf8(draft.path()),
                           to_utf8(aside)));
}

}  // namespace canter
