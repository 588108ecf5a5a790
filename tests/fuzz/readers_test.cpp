#include "fuzz/readers.hpp"

#include "support.hpp"

namespace canter::test {

TEST_CASE("a file that is edited and given a right checksum is refused, or is safe to go on with") {
  const auto read = GENERATE(&fuzz::read_checkpoint, &fuzz::read_demonstrations);
  for (std::uint8_t kind = 0; kind < 12; ++kind) CHECK(read({&kind, 1}));  // with no edit

  constexpr int tries = 300;
  Rng rng(0);
  int accepted = 0;
  for (int i = 0; i < tries; ++i) {
    std::array<std::uint8_t, 8> edit{};
    for (std::uint8_t& byte : edit) byte = static_cast<std::uint8_t>(rng());
    accepted += read(edit) ? 1 : 0;
  }
  CHECK(accepted > 0);
  CHECK(accepted < tries);
}

TEST_CASE("demonstrations that claim what they do not hold are refused") {
  const Folder folder;
  auto envs = vectorize<TicTacToe>(1);
  RandomPolicy player;
  demonstrate(player, envs, {.episodes = 1}).save(folder / "good");
  const auto with = [&](const std::string& name, Tensor tensor) {
    SavedFile file = read_safetensors(folder / "good");
    file.tensors.at(name) = std::move(tensor);
    write_safetensors(folder / "edited", file);
    return Demonstrations::load(folder / "edited");
  };
  CHECK_THROWS_WITH(with("agents", Tensor::of<int>(std::array{INT_MAX}, {1})),
                    has("none has the number"));
  CHECK_THROWS_WITH(with("episodes/0/observations/0", Tensor(DType::float32, {INT_MAX, 0})),
                    has("is needed"));
}

TEST_CASE("an options file with any byte changed is refused or read") {
  const std::string good =
      R"({"learning_rate": {"start": 1, "end": 0, "steps": 9}, "hidden": [4]})";
  std::vector<std::uint8_t> bytes(good.begin(), good.end());
  CHECK(fuzz::read_options_file(bytes));
  for (std::uint8_t& byte : bytes) {
    const std::uint8_t old = std::exchange(byte, 0xFF);
    CHECK_FALSE(fuzz::read_options_file(bytes));
    byte = old;
  }
}

}  // namespace canter::test
