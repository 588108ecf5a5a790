#pragma once

#include <nlohmann/json.hpp>

namespace canter {

/// Keeps keys in the order that they were written, which is the order people read them in.
using Json = nlohmann::ordered_json;

}  // namespace canter
