#include "core/file_versions.hpp"

namespace canter {
namespace {

/// Format 1 trained in the environment's own actions and Q-values, on ranges as they were declared.
/// The state that says otherwise is absent from its tensors, and `persist` takes that as "off".
void from_format_1(Json& description) {
  const Json type = description.value(Json::json_pointer("/policy/type"), Json());
  if (type != "actor_critic" && type != "q") return;
  for (const char* part : {"policy", "learner"}) {
    if (!description.contains(part) || !description[part].contains("options")) continue;
    Json& options = description[part]["options"];
    if (!options.contains("normalize_observations")) continue;  // a learner of the user's own
    options["fit_ranges"] = false;
    options[type == "q" ? "normalize_rewards" : "normalize_actions"] = false;
  }
}

}  // namespace

void migrate(SavedFile& file, int version) {
  if (version < 2 && file.description.is_object()) from_format_1(file.description);
}

}  // namespace canter
