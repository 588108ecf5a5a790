#include "core/packing.hpp"

namespace canter {
namespace {

/// Takes `count` elements from the front of a part of a packed file.
template <class T>
std::span<const T> take(std::span<const T>& rest, double count) {
  const bool fits = count >= 0 && count <= static_cast<double>(rest.size());  // false for NaN
  if (!fits) fail<FileError>("its packed tensors do not fit their index");
  const auto taken = rest.first(static_cast<std::size_t>(count));
  rest = rest.subspan(taken.size());
  return taken;
}

}  // namespace

NamedTensors packed(const NamedTensors& tensors) {
  NamedTensors result;
  const auto is_kept = [](const std::string& name) { return name.starts_with("policy/"); };
  Index bytes = 0;
  for (const auto& [name, tensor] : tensors)
    bytes += is_kept(name) ? 0 : std::ssize(tensor.bytes());

  std::string names;
  std::vector<std::int64_t> index;
  auto data = (result["packed/data"] = Tensor(DType::uint8, {bytes})).bytes().begin();
  for (const auto& [name, tensor] : tensors) {
    if (is_kept(name)) {
      result[name] = tensor;
      continue;
    }
    names += name;
    index.insert(index.end(), {std::ssize(name), static_cast<std::int64_t>(tensor.dtype()),
                               std::ssize(tensor.shape())});
    index.insert(index.end(), tensor.shape().begin(), tensor.shape().end());
    data = std::ranges::copy(tensor.bytes(), data).out;
  }
  const Archive archive = Archive::saving(result)["packed"];
  archive("names", names);
  archive("index", index);
  return result;
}

void unpack(NamedTensors& tensors) {
  if (!tensors.contains("packed/index")) return;
  const Archive archive = Archive::loading(tensors)["packed"];
  auto index = archive.read("index").values<std::int64_t>();
  auto names = archive.read("names").values<std::uint8_t>();
  auto data = archive.read("data").bytes();
  while (!index.empty()) {
    const auto head = take(index, 3);
    const auto name = take(names, static_cast<double>(head[0]));
    const auto shape = take(index, static_cast<double>(head[2]));
    archive.check(head[1] >= 0 && head[1] <= static_cast<int>(DType::float64), "index");
    const auto dtype = static_cast<DType>(head[1]);
    auto size = static_cast<double>(size_of(dtype));
    for (const std::int64_t length : shape) size *= static_cast<double>(length);
    const auto bytes = take(data, size);

    Tensor tensor(dtype, Shape(shape.begin(), shape.end()));
    std::ranges::copy(bytes, tensor.bytes().begin());
    tensors.emplace(std::string(name.begin(), name.end()), std::move(tensor));
  }
  for (const char* part : {"packed/index", "packed/names", "packed/data"}) tensors.erase(part);
}

}  // namespace canter
