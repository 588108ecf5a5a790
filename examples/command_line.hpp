#pragma once

// What every example's command line has: a flag for each option, a file of options, presets, and a
// checkpoint when it is interrupted.

#include <canter/canter.hpp>

#include <CLI/CLI.hpp>
#include <csignal>

class CommandLine : public CLI::App {
 public:
  explicit CommandLine(const std::string& description) : CLI::App(description) {
    option_defaults()->always_capture_default();
    add_option("--checkpoint", checkpoint_, "Where Ctrl-C or SIGTERM leaves the run");
    add_option("--resume", resume_, "A checkpoint to go on from, or a policy to start from");
  }

  /// Lets a preset, the run that is resumed, a file and then flags change `options`. They hold the
  /// example's own settings, or `own` gives those once the other flags are known.
  template <canter::OptionStruct Options>
  void add_learner(Options& options,
                   const std::type_identity_t<std::function<Options()>>& own = {}) {
    std::vector<std::string> names;
    for (const auto& [name, preset] : canter::presets::named<Options>()) names.emplace_back(name);
    add_option("--preset", preset_, "Published settings, in place of the example's")
        ->check(CLI::IsMember(names));
    if (own) options = own();
    add_options(options, [this, &options, own] {
      if (own) options = own();
      for (const auto& [name, preset] : canter::presets::named<Options>()) {
        if (name == preset_) options = preset;
      }
    });
  }

  template <canter::OptionStruct Options>
  void add_options(Options& options, const std::function<void()>& first = [] {}) {
    add_option("--options", file_, "A JSON file of the options below");
    for (const canter::Option& field : options.fields()) add_flag_for(field);
    final_callback([this, &options, first] {
      first();
      if (!resume_.empty()) options = canter::from_json(resumed_options(), options);
      canter::prepare_to_write(checkpoint_);
      if (!file_.empty()) options = canter::from_file(file_, options);
      for (const canter::Option& field : options.fields()) {
        const std::vector<std::string>& words = words_[std::string(field.name())];
        if (!words.empty()) field.set(value_of(words, field.type()));
      }
    });
  }

  /// Loads the file that --resume names, if any.
  void resume(canter::Learner& learner, canter::VecEnv* envs) const {
    if (resume_.empty()) return;
    if (canter::resume(canter::read_safetensors(resume_), learner, envs) ==
        canter::Resumed::new_episodes)
      fmt::print(stderr, "The episodes restart: the file has no state for them.\n");
  }

  /// If a signal has come, saves the run and ends the program.
  void stop_if_asked(canter::Learner& learner, canter::VecEnv* envs) const {
    if (received == 0) return;
    canter::write_safetensors(checkpoint_, canter::saved_run(learner, envs));
    fmt::print(stderr, "\nInterrupted. To go on, add --resume {}\n", checkpoint_.string());
    std::exit(128 + received);
  }

  /// While it lives, Ctrl-C and SIGTERM only ask the program to stop.
  struct Listening {
    Listening() {
      handle([](int signal) { received = signal; });
    }
    Listening(const Listening&) = delete;
    Listening& operator=(const Listening&) = delete;
    ~Listening() { handle(SIG_DFL); }
    static void handle(void (*handler)(int)) {
      for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, handler);
    }
  };

  /// Trains until the run has `steps` in all, so that a resumed one ends where it would have.
  template <class... Callbacks>
  void train(canter::Learner& learner, canter::VecEnv& envs, std::int64_t steps,
             Callbacks&&... callbacks) const {
    const Listening listening;

    learner.set_heartbeat([&] { stop_if_asked(learner, &envs); });
    canter::train(learner, envs, {.until = steps}, callbacks...,
                  canter::Every(1, [&](canter::Run& /*run*/) { stop_if_asked(learner, &envs); }));
    learner.set_heartbeat({});
  }

 private:
  /// All of a checkpoint's, which then takes the next one too; of a policy, those of its networks.
  canter::Json resumed_options() {
    const canter::SavedFile file = canter::read_safetensors(resume_);
    const canter::Json& saved = file.description;
    const bool is_run = saved.value("kind", "") == "checkpoint";
    if (is_run && count("--checkpoint") == 0) checkpoint_ = resume_;
    if (is_run && canter::is_built_in(file))
      return canter::saved_learner(file, saved["learner"].value("name", "")).second;
    return saved.value(canter::Json::json_pointer(is_run ? "/learner/options" : "/policy/options"),
                       canter::Json::object());
  }

  void add_flag_for(const canter::Option& field) {
    const std::string name(field.name());
    std::string dashed = name;
    std::ranges::replace(dashed, '_', '-');
    add_option(dashed == name ? "--" + name : fmt::format("--{},--{}", dashed, name), words_[name],
               std::string(field.help()))
        ->type_name(field.type())
        ->default_str(field.get().dump())
        ->allow_extra_args(false)
        ->expected(1, 1000)
        ->group("Options of the learner");
  }

  /// A word is JSON if it can be, and else text. Several words are a list, as is a lone number
  /// where only a list will do.
  static canter::Json value_of(const std::vector<std::string>& words, const std::string& type) {
    canter::Json list = canter::Json::array();
    for (std::string word : words) {
      if (word.starts_with('.')) word.insert(0, 1, '0');
      list.push_back(canter::Json::accept(word) ? canter::parse_options(R"({"":)" + word + "}")[""]
                                                : canter::Json(word));
    }
    return list.size() > 1 || (type.starts_with("Sequence") && list[0].is_number()) ? list
                                                                                    : list[0];
  }

  static inline volatile std::sig_atomic_t received = 0;

  std::filesystem::path checkpoint_ = "interrupted.safetensors";
  std::filesystem::path resume_;
  std::filesystem::path file_;
  std::string preset_;
  std::map<std::string, std::vector<std::string>> words_;
};
