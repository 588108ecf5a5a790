#include "canter/core/archive.hpp"

namespace canter {
namespace {

[[noreturn]] void fail_mismatch(std::string_view name, const Tensor& saved, DType dtype,
                                const Shape& shape) {
  const bool is_list = saved.dtype() == dtype && shape.size() == 1 && saved.shape().size() == 1;
  fail<FileError>(
      "the saved '{}' is {} {}, but {} {} is needed{}", name, name_of(saved.dtype()), saved.shape(),
      name_of(dtype), shape,
      is_list ? " (if its length may change, persist it with `archive.resizable`)" : "");
}

}  // namespace

std::vector<std::string> Archive::names() const {
  std::vector<std::string> names;
  for (auto entry = source_->lower_bound(prefix_);
       entry != source_->end() && entry->first.starts_with(prefix_); ++entry) {
    names.push_back(entry->first.substr(prefix_.size()));
  }
  return names;
}

const Tensor& Archive::read(std::string_view name) const {
  const auto found = source_->find(path(name));
  if (found == source_->end()) fail<FileError>("the saved state has no '{}'", path(name));
  return found->second;
}

void Archive::transfer(std::string_view name, Tensor& tensor, Rows rows) const {
  if (!is_loading()) {
    Tensor copy(tensor.dtype(), tensor.shape());  // without the spare capacity
    std::ranges::copy(tensor.bytes(), copy.bytes().begin());
    target_->insert_or_assign(path(name), std::move(copy));
    return;
  }
  const Tensor& saved = read(name);
  Shape shape = tensor.shape();
  if (rows == Rows::any) shape[0] = saved.rows();
  const bool widens = saved.dtype() == DType::float32 && tensor.dtype() == DType::float64;
  if ((saved.dtype() != tensor.dtype() && !widens) || saved.shape() != shape) {
    fail_mismatch(path(name), saved, tensor.dtype(), shape);
  }
  tensor.resize(saved.rows());
  if (widens) {
    std::ranges::copy(saved.values<float>(), tensor.values<double>().begin());
  } else {
    std::ranges::copy(saved.bytes(), tensor.bytes().begin());
  }
}

void Archive::transfer(std::string_view name, DType dtype, std::span<std::byte> bytes) const {
  Tensor tensor(dtype, {std::ssize(bytes) / size_of(dtype)});
  std::ranges::copy(bytes, tensor.bytes().begin());
  transfer(name, tensor, Rows::fixed);
  if (is_loading()) std::ranges::copy(tensor.bytes(), bytes.begin());
}

bool Archive::has(std::string_view name) const {
  return !is_loading() || source_->contains(path(name));
}

bool Archive::has_rows(std::string_view name, Index rows) const {
  return !is_loading() || read(name).rows() == rows;
}

void Archive::counts(std::string_view name, std::span<std::int64_t> values) const {
  (*this)(name, values);
  check(std::ranges::all_of(values, [](std::int64_t n) { return n >= 0 && n < INT64_MAX / 4; }),
        name);
}

void Archive::count(std::string_view name, std::int64_t& value) const { counts(name, {&value, 1}); }

void Archive::check(bool holds, std::string_view name) const {
  if (!holds) fail<FileError>("the saved '{}' is inconsistent", path(name));
}

std::string Archive::path(std::string_view name) const { return prefix_ + std::string(name); }

}  // namespace canter
