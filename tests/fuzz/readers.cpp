#include "fuzz/readers.hpp"

#include <fstream>

#include "folder.hpp"
#include "fuzz/edits.hpp"
#include "tiny_envs.hpp"

namespace canter::fuzz {
namespace {

const std::filesystem::path& scratch_file() {
  static const test::Folder folder;
  static const std::filesystem::path path = folder / "file";
  return path;
}

void write_as_it_is(Bytes bytes) {
  std::ofstream(scratch_file(), std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

bool is_whole_file(Bytes bytes) { return bytes.size() > 8 && bytes[8] == '{'; }

void write(Bytes bytes, Edits& edits, SavedFile good) {
  if (is_whole_file(bytes)) return write_as_it_is(bytes);
  edits.apply(good);
  std::filesystem::remove(scratch_file());  // or a longer run would be kept beside it
  write_safetensors(scratch_file(), good);
}

template <class Read>
bool accepts(const Read& read) try {
  read();
  return true;
} catch (const Error&) {
  return false;
}

/// Copies a file under another version, which is no part of its checksum.
void relabel(const std::filesystem::path& from, char version) {
  std::ifstream file(from, std::ios::binary);
  std::string text(std::istreambuf_iterator<char>(file), {});
  constexpr std::string_view key = R"("canter_version":")";
  text.at(text.find(key) + key.size()) = version;
  write_as_it_is({reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
}

/// An update may have been made endless.
void limit_updates(Learner& learner) {
  learner.set_warning_handler({});
  learner.set_heartbeat([beats = 0]() mutable {
    if (++beats > 12) fail<Error>("enough");
  });
}

/// What was accepted must be safe to go on with.
void go_on(Learner& learner, VecEnv& envs) {
  limit_updates(learner);
  accepts([&] {
    for (int step = 0; step < 9; ++step) learner.observe(envs.step(learner.act(envs.batch())));
  });
}

struct Kind {
  SavedFile good;
  std::function<void()> open;
  bool is_format_1 = false;
};

/// A released checkpoint, as it is before its migration.
template <class L>
Kind kind_of_format_1(const std::string& name) {
  relabel(fmt::format("{}/tests/files/checkpoint-{}-1.safetensors", CANTER_ROOT, name), '2');
  return {.good = read_safetensors(scratch_file()),
          .open =
              [] {
                L loaded = load<L>(scratch_file());
                limit_updates(loaded);
                Batch batch(loaded.policy().spec());
                accepts([&] {
                  for (int step = 0; step < 9; ++step, batch.next_step()) {
                    for (int row = 0; row < batch.rows(); ++row) batch.request_action(row);
                    if (step > 0) loaded.observe(batch);

                    loaded.act(batch);
                  }
                });
              },
          .is_format_1 = true};
}

/// A run that is saved in the middle of an update, if it has any.
template <class L>
Kind kind_of(const std::function<EnvPool()>& make, const typename L::Options& options) {
  EnvPool envs = make();
  L learner(envs.spec(), options);
  train(learner, envs, {.steps = 45});
  go_on(learner, envs);
  return {.good = saved_run(learner, &envs), .open = [make] {
            EnvPool fresh = make();
            L loaded = load<L>(scratch_file(), fresh);
            go_on(loaded, fresh);
          }};
}

std::vector<Kind> kinds() {
  const Widths small{4};
  std::vector<Kind> all{
      kind_of<PPO>([] { return vectorize<tasks::Acrobot>(2, {.max_steps = 20}); },
                   {.n_steps = 6, .batch_size = 4, .hidden = small}),
      kind_of<A2C>([] { return vectorize<tasks::Pendulum>(2, {.max_steps = 20}); },
                   {.returns = Returns::monte_carlo, .hidden = small}),
      kind_of<A2C>([] { return vectorize<tasks::Spread>(1); }, {.hidden = small,
                                                                .sharing = Sharing::selective,
                                                                .sharing_warmup = 58,
                                                                .sharing_k = 2,
                                                                .sharing_hidden = 4,
                                                                .sharing_epochs = 1}),
      kind_of<PPO>(
          [] {
            return vectorize<tasks::Rung>(
                1, {}, tasks::RungOptions{.encoding = tasks::RungEncoding::compact});
          },
          {.n_steps = 8,
           .n_epochs = 5,
           .hidden = small,
           .pool_size = 2,
           .pool_interval = 10,
           .pool_priority = 2}),
      kind_of<PPO>([] { return vectorize<tasks::Spread>(1); }, {.n_steps = 8, .hidden = small}),
      kind_of<DQN>([] { return vectorize<tasks::CartPole>(2); }, {.buffer_size = 30,
                                                                  .learning_starts = 0,
                                                                  .batch_size = 4,
                                                                  .n_steps = 3,
                                                                  .prioritized = true,
                                                                  .hidden = small}),
      kind_of<DQN>([] { return vectorize<test::Cue>(1, {}, Space::discrete(3, 1), true); },
                   {.buffer_size = 8, .learning_starts = 0, .batch_size = 4, .hidden = small}),
      kind_of<DQN>([] { return vectorize<test::Cue>(1, {}, Space::multi_discrete({3, 2}), true); },
                   {.buffer_size = 8, .learning_starts = 0, .batch_size = 4, .hidden = small}),
      kind_of<PPO>(
          [] {
            return vectorize<test::Counter>(
                2, {}, 5, false, Space::tuple({Space::box(-1, 1, {1}), Space::discrete(3)}));
          },
          {.n_steps = 6, .hidden = small}),
      kind_of<SAC>([] { return vectorize<tasks::Spread>(1); }, {.buffer_size = 40,
                                                                .learning_starts = 0,
                                                                .batch_size = 4,
                                                                .hidden = small,
                                                                .central_critic = true}),
      kind_of<TD3>([] { return vectorize<tasks::Pendulum>(2, {.max_steps = 20}); },
                   {.buffer_size = 30, .learning_starts = 0, .batch_size = 4, .hidden = small})};
  all.push_back(kind_of_format_1<PPO>("ids"));
  all.push_back(kind_of_format_1<DQN>("prioritized"));
  all.push_back({.good = all[3].good, .open = [] {
                   auto envs = vectorize<tasks::Rung>(
                       1, {}, tasks::RungOptions{.encoding = tasks::RungEncoding::compact});
                   evaluate(*load_policy(scratch_file()), envs, {.episodes = 1});
                 }});
  std::erase_if(all.back().good.tensors,
                [](const auto& entry) { return !entry.first.starts_with("policy"); });
  return all;
}

SavedFile demonstrations_of(EnvPool envs) {
  RandomPolicy player;
  std::filesystem::remove(scratch_file());
  demonstrate(player, envs, {.episodes = 2}).save(scratch_file());
  return read_safetensors(scratch_file());
}

}  // namespace

bool read_checkpoint(Bytes bytes) {
  static const std::vector<Kind> all = kinds();
  Edits edits(bytes);
  const Kind& kind = all[edits.below(all.size())];
  write(bytes, edits, kind.good);
  if (kind.is_format_1 && !is_whole_file(bytes)) relabel(scratch_file(), '1');
  return accepts(kind.open);
}

bool read_demonstrations(Bytes bytes) {
  static const std::array all{
      demonstrations_of(vectorize<tasks::CartPole>(1)),
      demonstrations_of(vectorize<test::TicTacToe>(1)),
      demonstrations_of(vectorize<tasks::Pendulum>(1, {.max_steps = 3})),
      demonstrations_of(vectorize<test::Cue>(1, {}, Space::discrete(3, 1), true))};
  Edits edits(bytes);
  write(bytes, edits, all[edits.below(all.size())]);
  return accepts([] {
    const Demonstrations shown = Demonstrations::load(scratch_file());
    accepts([&] {
      DQfD(shown.spec(), shown, {.batch_size = 4, .pretrain_updates = 2, .hidden = Widths{4}})
          .pretrain();
    });
  });
}

bool read_options_file(Bytes bytes) {
  write_as_it_is(bytes);
  const bool is_ppos = accepts([] { from_file<PPOOptions>(scratch_file()); });
  const bool is_dqns = accepts([] { from_file<DQNOptions>(scratch_file()); });
  return accepts([] { from_file<WrapOptions>(scratch_file()); }) || is_ppos || is_dqns;
}

}  // namespace canter::fuzz

/// libFuzzer's entry. CANTER_READER names the reader.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {  // NOLINT
  using namespace canter::fuzz;
  static const auto read = std::map<std::string, bool (*)(Bytes)>{
      {"checkpoint", read_checkpoint},
      {"demonstrations", read_demonstrations},
      {"options",
       read_options_file}}.at(std::getenv("CANTER_READER"));
  read({data, size});
  return 0;
}
