#include "canter/core/safetensors.hpp"

#include <array>
#include <bit>
#include <cerrno>
#include <fstream>

#include "canter/core/atomic_file.hpp"
#include "canter/core/crc32c.hpp"
#include "canter/core/paths.hpp"
#include "core/earlier_work.hpp"
#include "core/file_versions.hpp"
#include "core/packing.hpp"

namespace canter {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

// Sorted keys: a header has many, and looking one up among ordered keys is a linear search.
using Header = nlohmann::json;

constexpr std::uint64_t max_header_bytes = 100'000'000;  // the format's own limit
constexpr int max_nesting = 80;
constexpr std::array<std::string_view, 6> dtype_codes{"U8", "I32", "I64", "U64", "F32", "F64"};

std::string_view code_of(DType dtype) { return dtype_codes.at(static_cast<std::size_t>(dtype)); }

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

/// Of the contents, not of the layout, so that it outlives a copy made by another library.
std::string checksum(std::string_view description, const NamedTensors& tensors) {
  std::uint32_t crc = crc32c(bytes_of(description));
  for (const auto& [name, tensor] : tensors) {
    const auto label =
        fmt::format("{}:{}:{};", name, code_of(tensor.dtype()), fmt::join(tensor.shape(), ","));
    crc = crc32c(tensor.bytes(), crc32c(bytes_of(label), crc));
  }
  return fmt::format("{:08x}", crc);
}

/// Copying and printing JSON recurse, so its depth is bounded before it is parsed.
void check_nesting(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char letter = json[i];
    if (letter == '\\') ++i;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > max_nesting) {
      fail<FileError>("its header nests more than {} deep", max_nesting);
    }
  }
}

struct Placement {
  std::string name;
  DType dtype;
  Shape shape;
  std::uint64_t begin;
  std::uint64_t end;
};

Placement read_placement(const std::string& name, const Header& entry) {
  const auto code = entry.at("dtype").get<std::string>();
  const auto* found = std::ranges::find(dtype_codes, code);
  if (found == dtype_codes.end()) fail<FileError>("'{}' has the unknown type {}", name, code);
  const Header& offsets = entry.at("data_offsets");
  const auto is_size = [](const Header& number) { return number.is_number_unsigned(); };
  if (!std::ranges::all_of(offsets, is_size) || !std::ranges::all_of(entry.at("shape"), is_size)) {
    fail<FileError>("'{}' has a size that is no whole number from 0", name);
  }
  Placement placement{.name = name,
                      .dtype = static_cast<DType>(found - dtype_codes.begin()),
                      .shape = entry.at("shape").get<Shape>(),
                      .begin = offsets.at(0).get<std::uint64_t>(),
                      .end = offsets.at(1).get<std::uint64_t>()};
  auto bytes = static_cast<double>(size_of(placement.dtype));
  for (const Index length : placement.shape) bytes *= static_cast<double>(length);
  if (placement.end < placement.begin ||
      bytes != static_cast<double>(placement.end - placement.begin)) {
    fail<FileError>("the shape of '{}' does not fit its bytes", name);
  }
  return placement;
}

/// The tensors in the order of their data, once it is known that they tile exactly `data_bytes`.
std::vector<Placement> read_placements(const Header& header, std::uint64_t data_bytes) {
  std::vector<Placement> placements;
  for (const auto& item : header.items()) {
    if (item.key() != "__metadata__")
      placements.push_back(read_placement(item.key(), item.value()));
  }
  std::ranges::sort(placements, {}, [](const Placement& p) { return std::pair(p.begin, p.end); });
  std::uint64_t end = 0;
  for (const Placement& placement : placements) {
    if (placement.begin != end) fail<FileError>("'{}' is misplaced", placement.name);
    end = placement.end;
  }
  if (end != data_bytes) {
    fail<FileError>("it is {}: its header describes {} bytes of data, and there are {}",
                    end > data_bytes ? "cut short" : "too long", end, data_bytes);
  }
  return placements;
}

void read_into(std::span<std::byte> bytes, std::istream& stream) {
  if (!stream.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    fail<FileError>("it is cut short");
  }
}

/// Leaves the stream at the data.
Header read_header(std::istream& stream, std::uint64_t file_bytes) {
  std::uint64_t header_bytes = 0;
  read_into(std::as_writable_bytes(std::span(&header_bytes, 1)), stream);
  if (header_bytes > max_header_bytes || stream.peek() != '{') {
    fail<FileError>("it is not a safetensors file");
  }
  if (header_bytes > file_bytes - 8) fail<FileError>("it is cut short");
  std::string text(header_bytes, ' ');
  read_into(std::as_writable_bytes(std::span(text)), stream);
  check_nesting(text);
  return Header::parse(text);
}

Json parse_description(const std::string& text) {
  check_nesting(text);
  return Json::parse(text);
}

/// Of any version. It is null if there is no file of Canter's.
Json description_at(const std::filesystem::path& path) try {
  const std::uint64_t file_bytes = std::filesystem::file_size(path);
  std::ifstream stream(path, std::ios::binary);
  return parse_description(read_header(stream, file_bytes).at("__metadata__").at("description"));
} catch (const std::exception&) {
  return {};
}

int version_named(const std::string& name) {
  for (int version = 1; version <= SavedFile::version; ++version) {
    if (name == std::to_string(version)) return version;
  }
  fail<FileError>("it has format version {}, and this Canter reads up to {}: upgrade Canter", name,
                  SavedFile::version);
}

SavedFile read_stream(std::istream& stream, std::uint64_t file_bytes) {
  const Header header = read_header(stream, file_bytes);
  const auto metadata = header.find("__metadata__");
  if (metadata == header.end() || !metadata->contains("canter_version")) {
    fail<FileError>("it is a safetensors file, but Canter did not write it");
  }
  const int version = version_named(metadata->at("canter_version"));

  SavedFile file;
  for (Placement& placement : read_placements(header, file_bytes - stream.tellg())) {
    Tensor tensor(placement.dtype, std::move(placement.shape));
    read_into(tensor.bytes(), stream);
    file.tensors.emplace(std::move(placement.name), std::move(tensor));
  }
  const auto description = metadata->at("description").get<std::string>();
  if (metadata->at("crc32c") != checksum(description, file.tensors)) {
    fail<FileError>("its checksum is wrong, so it was damaged or altered after it was saved");
  }
  file.description = parse_description(description);
  unpack(file.tensors);
  migrate(file, version);
  return file;
}

}  // namespace

void write_safetensors(const std::filesystem::path& path, const SavedFile& file) {
  const NamedTensors few = needs_packing(file.tensors) ? packed(file.tensors) : NamedTensors();
  const NamedTensors& tensors = few.empty() ? file.tensors : few;

  // Widest first, so that every tensor is aligned for readers that map the file.
  std::vector<const NamedTensors::value_type*> order;
  order.reserve(tensors.size());
  for (const auto& entry : tensors) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater{},
                           [](const auto* entry) { return size_of(entry->second.dtype()); });

  const std::string description = file.description.dump();
  Header header{{"__metadata__",
                 {{"canter_version", std::to_string(SavedFile::version)},
                  {"description", description},
                  {"crc32c", checksum(description, tensors)}}}};
  std::size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    const std::size_t end = offset + tensor.bytes().size();
    header[name] = {{"dtype", code_of(tensor.dtype())},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize(8 * ceil_div(std::ssize(text), 8), ' ');
  const std::uint64_t header_bytes = text.size();
  if (header_bytes > max_header_bytes) {
    fail<FileError>("cannot write '{}': its header would pass the format's limit of 100 MB",
                    to_utf8(path));
  }

  AtomicFile output(path);
  output.write(std::as_bytes(std::span(&header_bytes, 1)));
  output.write(bytes_of(text));
  for (const auto* entry : order) output.write(entry->second.bytes());
  commit_beside_earlier_work(output, file, description_at(output.path()));
}

SavedFile read_safetensors(const std::filesystem::path& path) {
  try {
    const std::uint64_t file_bytes = std::filesystem::file_size(expand_home(path));
    std::ifstream stream(expand_home(path), std::ios::binary);
    if (!stream) throw std::system_error(errno, std::generic_category());
    return read_stream(stream, file_bytes);
  } catch (const std::system_error& error) {
    fail<FileError>("cannot read '{}': {}", to_utf8(path), error.code().message());
  } catch (const Json::exception& error) {
    fail<FileError>("cannot read '{}': its header is damaged (error {} of the JSON reader)",
                    to_utf8(path), error.id);
  } catch (const Error& error) {
    fail<FileError>("cannot read '{}': {}", to_utf8(path), error.what());
  }
}

}  // namespace canter
