#include <canter/core/atomic_file.hpp>
#include <canter/core/crc32c.hpp>

#include <fstream>

#include "support.hpp"

namespace canter::test {

namespace {

SavedFile small_file() {
  SavedFile file{.description = {{"kind", "test"}, {"text", "[\"é"}}, .tensors = {}};
  file.tensors["bytes"] = Tensor::of<std::uint8_t>(std::array<std::uint8_t, 3>{1, 2, 3}, {3});
  file.tensors["floats"] = Tensor::of<float>(std::array{1.5F, NAN}, {2, 1});
  file.tensors["none"] = Tensor(DType::int64, {0, 4});
  return file;
}

std::string contents(const std::filesystem::path& path) {
  std::string bytes(file_size(path), ' ');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

SavedFile read_bytes(const std::string& bytes) {
  const Folder folder;
  std::ofstream(folder / "file", std::ios::binary) << bytes;
  return read_safetensors(folder / "file");
}

std::string with_length(const std::string& header) {
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  return std::string(length.begin(), length.end()) + header;
}

}  // namespace

TEST_CASE("CRC-32C gives its published check value") {
  const std::string_view digits = "123456789";
  CHECK(crc32c(std::as_bytes(std::span(digits))) == 0xE3069283);
}

TEST_CASE("a file reads back whole, and no cut or altered one reads as something else") {
  const Folder folder;
  const SavedFile original = small_file();
  write_safetensors(folder / "a", original);
  CHECK(read_safetensors(folder / "a").tensors == original.tensors);
  CHECK(read_safetensors(folder / "a").description == original.description);

  const std::string bytes = contents(folder / "a");
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    REQUIRE_THROWS_AS(read_bytes(bytes.substr(0, i)), FileError);
    std::string altered = bytes;
    altered[i] ^= 1;
    REQUIRE_THROWS_AS(read_bytes(altered), FileError);
  }
}

TEST_CASE("a foreign file is refused with the cause") {
  const std::string mine = R"({"__metadata__":{"canter_version":"1"},)";
  CHECK_THROWS_WITH(read_bytes("PK\3\4 a zip file, say"), has("not a safetensors file"));
  CHECK_THROWS_WITH(read_bytes(with_length("{}")), has("Canter did not write it"));
  CHECK_THROWS_WITH(read_bytes(with_length(R"({"__metadata__":{"canter_version":"99"}})")),
                    has("format version 99"));
  CHECK_THROWS_WITH(read_bytes(with_length("{\"a\":" + std::string(100'000, '['))), has("nests"));
  CHECK_THROWS_WITH(
      read_bytes(with_length(
          mine +
          R"("a":{"dtype":"U8","shape":[1000000000000],"data_offsets":[0,1000000000000]}})")),
      has("cut short"));
  CHECK_THROWS_WITH(
      read_bytes(with_length(mine + R"("a":{"dtype":"U8","shape":[1e300],"data_offsets":[0,0]}})")),
      has("no whole number"));
  CHECK_THROWS_WITH(read_safetensors("/no/such/file"), has("No such file"));
}

TEST_CASE("a failed write leaves the old file, and nothing beside it") {
  const Folder folder;
  write_safetensors(folder / "a", small_file());
  const std::string before = contents(folder / "a");
  {
    AtomicFile abandoned(folder / "a");
    abandoned.write(std::as_bytes(std::span("half")));
  }
  CHECK(contents(folder / "a") == before);
  CHECK_THROWS_WITH(write_safetensors(folder / "a/b", small_file()),
                    has("cannot write") && has("directory"));
  CHECK_THROWS_WITH(write_safetensors(folder / ".", small_file()), has("not a regular file"));
  CHECK(folder.files() == 1);
}

TEST_CASE("very many tensors are packed, and come back as they were") {
  const Folder folder;
  SavedFile file;
  Rng rng;
  for (int i = 0; i < 20'001; ++i) {
    Tensor& tensor = file.tensors[fmt::format("{}/{}", i == 0 ? "policy" : "envs", i)] =
        Tensor(static_cast<DType>(rng.below(6)), {rng.below(3), rng.below(3)});
    std::ranges::generate(tensor.bytes(), [&] { return static_cast<std::byte>(rng()); });
  }
  write_safetensors(folder / "many", file);
  CHECK(std::filesystem::file_size(folder / "many") < 1'500'000);
  CHECK(read_safetensors(folder / "many").tensors == file.tensors);
}

TEST_CASE("an index that does not fit its packed tensors is refused") {
  const Folder folder;
  SavedFile file;
  using Numbers = std::vector<std::int64_t>;
  const Numbers index =
      GENERATE(Numbers{1, 0}, Numbers{9, 0, 1, 1}, Numbers{1, 7, 1, 1}, Numbers{1, 0, -1},
               Numbers{1, 0, 1, 5}, Numbers{1, 0, 2, -2, -2}, Numbers{1, 0, 2, INT64_MAX, 4});
  file.tensors = {{"packed/index", Tensor::of<std::int64_t>(index, {std::ssize(index)})},
                  {"packed/names", Tensor(DType::uint8, {1})},
                  {"packed/data", Tensor(DType::uint8, {4})}};
  write_safetensors(folder / "wrong", file);
  CHECK_THROWS_AS(read_safetensors(folder / "wrong"), FileError);
}

}  // namespace canter::test
