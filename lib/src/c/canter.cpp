#include "canter/canter.h"

#include "c/any_learner.hpp"
#include "c/arrays.hpp"
#include "canter/core/options_file.hpp"
#include "canter/core/paths.hpp"
#include "canter/env/spec_text.hpp"
#include "canter/run/crowd.hpp"

using namespace canter;

struct canter_learner {  // NOLINT(*-identifier-naming)
  explicit canter_learner(std::unique_ptr<c::AnyLearner> made)
      : chosen(std::move(made)), crowd(chosen->learner()) {}

  /// While any thread of the learner's rests. The second wait has that take the change up.
  void change(const std::function<void()>& make) {
    crowd.wait();
    make();
    crowd.wait();
  }

  std::unique_ptr<c::AnyLearner> chosen;
  Crowd crowd;
  std::string json{};  // that the caller was last given
};

namespace {

/// Of a fixed size, so that a failure to allocate can be told of too.
thread_local std::array<char, 2048> last_error{};  // NOLINT(*-non-const-global-variables)

canter_status failed(canter_status status, std::string_view message) {
  const std::size_t size = message.copy(last_error.data(), last_error.size() - 1);
  last_error[size] = '\0';
  return status;
}

template <class Call>
canter_status guarded(const Call& call) noexcept {
  try {
    call();
    return failed(CANTER_OK, "");
  } catch (const InvalidArgument& error) {
    return failed(CANTER_INVALID_ARGUMENT, error.what());
  } catch (const NumericError& error) {
    return failed(CANTER_NUMERIC_ERROR, error.what());
  } catch (const FileError& error) {
    return failed(CANTER_FILE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return failed(CANTER_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return failed(CANTER_OTHER_ERROR, error.what());
  } catch (...) {
    return failed(CANTER_OTHER_ERROR, "a callback has thrown an exception");
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail("'{}' is null", name);
  return pointer;
}

template <class Call>
canter_status with(canter_learner* learner, const Call& call) noexcept {
  return guarded([&] { call(*required(learner, "learner")); });
}

/// Null is an empty object.
Json object_in(const char* text, const char* name) try {
  return text == nullptr ? Json::object() : parse_options(text);
} catch (const FileError& error) {
  fail("cannot read '{}': {}", name, error.what());
}

std::filesystem::path path_in(const char* text) { return from_utf8(required(text, "path")); }

void give_json(canter_learner& learner, const Json& json, const char** text) {
  learner.json = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  *required(text, "json") = learner.json.c_str();
}

}  // namespace

int canter_c_version() { return CANTER_C_VERSION; }
const char* canter_version() { return CANTER_VERSION; }
const char* canter_error_message() { return last_error.data(); }

canter_status canter_create(const char* algorithm, const char* spec, const char* options,
                            canter_learner** learner) {
  return guarded([&] {
    *required(learner, "learner") = nullptr;
    const std::string_view name = required(algorithm, "algorithm");
    const EnvSpec parsed = parse_spec(object_in(required(spec, "spec"), "spec"));
    if (parsed.max_steps != 0)
      fail("the spec cannot have 'max_steps': call canter_truncate at the limit");
    *learner = new canter_learner(
        c::AnyLearner::make(name, parsed, object_in(options, "options"), native_factory()));
  });
}

canter_status canter_load(const char* path, const char* changes, canter_learner** learner) {
  return guarded([&] {
    *required(learner, "learner") = nullptr;
    Json options = object_in(changes, "changes");
    const Json n_envs = options.value("n_envs", Json());
    options.erase("n_envs");
    if (options.contains("preset")) fail("a file has its own options, so it takes no 'preset'");

    const SavedFile file = read_safetensors(path_in(path));
    if (!is_built_in(file)) fail<FileError>("'{}' was not saved by a built-in learner", path);
    const auto name = file.description["learner"].value("name", "");
    auto saved = saved_learner(file, name, options);
    if (!n_envs.is_null()) saved.first.n_envs = OptionCodec<int>::read(n_envs, any_value);
    saved.first.max_steps = 0;
    saved.first.check();
    auto made = made_for_loading(native_factory(), [&](const NetworkFactory& factory) {
      return c::AnyLearner::make(name, saved.first, saved.second, factory);
    });
    resume(file, made->learner(), nullptr);
    *learner = new canter_learner(std::move(made));
  });
}

void canter_destroy(canter_learner* learner) { delete learner; }

canter_status canter_set_mode(canter_learner* learner, const char* mode, const char* options) {
  return with(learner, [&](canter_learner& self) {
    Json values = to_json(from_json<BackgroundOptions>(object_in(options, "options")));
    values["mode"] = required(mode, "mode");
    self.crowd.set_options(from_json<CrowdOptions>(values));
  });
}

canter_status canter_set_options(canter_learner* learner, const char* changes) {
  return with(learner, [&](canter_learner& self) {
    const Json values = object_in(required(changes, "changes"), "changes");
    self.change([&] { self.chosen->set_options(values); });
  });
}

canter_status canter_add_demonstrations(canter_learner* learner, const char* path) {
  return with(learner, [&](canter_learner& self) {
    const auto shown = Demonstrations::load(path_in(path));
    self.change([&] { self.chosen->add_demonstrations(shown); });
  });
}

canter_status canter_set_warning_handler(canter_learner* learner, canter_warning_handler handler,
                                         void* context) {
  return with(learner, [&](canter_learner& self) {
    WarningHandler own = [=](const std::string& message) { handler(message.c_str(), context); };
    self.change(
        [&] { self.chosen->learner().set_warning_handler(handler != nullptr ? own : nullptr); });
  });
}

canter_status canter_set_goal_reward(canter_learner* learner, canter_goal_reward reward,
                                     void* context) {
  return with(learner, [&](canter_learner& self) {
    const auto own = [function = required(reward, "reward"), context](const Goal& achieved,
                                                                      const Goal& desired) {
      int terminated = 0;
      const double earned =
          function(achieved.data(), desired.data(), achieved.size(), &terminated, context);
      return Outcome{.reward = earned, .terminated = terminated != 0};
    };
    self.change([&] { self.chosen->set_goal_reward(own); });
  });
}

canter_status canter_join(canter_learner* learner, canter_id id, int agent, int env) {
  return with(learner, [&](canter_learner& self) {
    self.crowd.join(id, agent, env == -1 ? std::nullopt : std::optional(env));
  });
}

canter_status canter_leave(canter_learner* learner, canter_id id) {
  return with(learner, [&](canter_learner& self) { self.crowd.leave(id); });
}

canter_status canter_observe(canter_learner* learner, canter_id id, canter_type type,
                             const void* numbers, size_t count, const uint8_t* mask,
                             size_t mask_count) {
  return with(learner, [&](canter_learner& self) {
    required(numbers, "numbers");
    if (mask_count > 0) required(mask, "mask");
    self.crowd.observe(id, [&](ObservationWriter out) {
      c::write_observation(type, numbers, count, out);
      if (mask != nullptr) out.set_mask(std::span(mask, mask_count));
    });
  });
}

canter_status canter_observe_state(canter_learner* learner, int env, canter_type type,
                                   const void* numbers, size_t count) {
  return with(learner, [&](canter_learner& self) {
    required(numbers, "numbers");
    self.crowd.observe_state(
        env, [&](ObservationWriter out) { c::write_observation(type, numbers, count, out); });
  });
}

canter_status canter_act(canter_learner* learner, canter_id id, canter_type type, void* action,
                         size_t count) {
  return with(learner, [&](canter_learner& self) {
    required(action, "action");
    c::check_holds(type, count, self.crowd.action_layout(id));
    c::read_action(self.crowd.act(id), type, action);
  });
}

canter_status canter_reward(canter_learner* learner, canter_id id, double reward) {
  return with(learner, [&](canter_learner& self) { self.crowd.reward(id, reward); });
}

canter_status canter_terminate(canter_learner* learner, canter_id id) {
  return with(learner, [&](canter_learner& self) { self.crowd.terminate(id); });
}

canter_status canter_truncate(canter_learner* learner, canter_id id) {
  return with(learner, [&](canter_learner& self) { self.crowd.truncate(id); });
}

canter_status canter_save(canter_learner* learner, const char* path) {
  return with(learner, [&](canter_learner& self) { self.crowd.save(path_in(path)); });
}

canter_status canter_checkpoint(canter_learner* learner, const char* path) {
  return with(learner, [&](canter_learner& self) { self.crowd.checkpoint(path_in(path)); });
}

canter_status canter_wait(canter_learner* learner) {
  return with(learner, [&](canter_learner& self) { self.crowd.wait(); });
}

canter_status canter_report(canter_learner* learner, const char** json) {
  return with(learner, [&](canter_learner& self) {
    Json numbers = Json::object();
    for (const auto& [name, value] : self.crowd.report()) numbers[name] = value;
    give_json(self, numbers, json);
  });
}

canter_status canter_describe(canter_learner* learner, const char** json) {
  return with(learner, [&](canter_learner& self) {
    const Json own = self.chosen->learner().describe();
    give_json(self,
              {{"algorithm", own["name"]},
               {"spec", self.crowd.spec().to_json()},
               {"options", own["options"]}},
              json);
  });
}

canter_status canter_report_number(canter_learner* learner, const char* name, double* value) {
  return with(learner, [&](canter_learner& self) {
    const std::string_view wanted = required(name, "name");
    *required(value, "value") = std::numeric_limits<double>::quiet_NaN();
    const NamedNumbers report = self.crowd.report();
    if (const auto found = report.find(wanted)) {
      *value = *found;
    } else if (wanted != "return" && wanted != "length") {
      const auto names = report | std::views::keys;
      fail_unknown("number", wanted, std::vector<std::string_view>(names.begin(), names.end()));
    }
  });
}
