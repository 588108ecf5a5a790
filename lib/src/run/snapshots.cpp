#include "canter/run/snapshots.hpp"

namespace canter {

void Snapshots::save(const std::string& label, Learner& learner) const {
  learner.save(path_to_write(label));
}

std::unique_ptr<Policy> Snapshots::load(const std::string& label,
                                        const NetworkFactory& factory) const {
  return load_policy(path_to_read(label), factory);
}

std::vector<std::string> Snapshots::labels() const {
  std::vector<std::string> found;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, no_folder)) {
    if (entry.path().extension() == extension) found.push_back(to_utf8(entry.path().stem()));
  }
  std::ranges::sort(found);
  return found;
}

std::filesystem::path Snapshots::path_to_write(const std::string& label) const {
  if (label.empty() || label.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
    fail("a snapshot's label cannot be empty or hold a slash, as '{}' does", label);
  }
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder_, reported_by_the_write);
  return folder_ / from_utf8(label + extension);
}

std::filesystem::path Snapshots::path_to_read(const std::string& label) const {
  const std::vector<std::string> known = labels();
  if (std::ranges::binary_search(known, label)) return folder_ / from_utf8(label + extension);
  fail<FileError>("there is no snapshot '{}' in '{}'; {}", label, to_utf8(folder_),
                  known.empty() ? "it has none" : fmt::format("it has {}", fmt::join(known, ", ")));
}

}  // namespace canter
