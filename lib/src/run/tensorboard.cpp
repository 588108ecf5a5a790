#include <chrono>
#include <numeric>

#include "canter/core/crc32c.hpp"
#include "canter/run/logs.hpp"
#include "core/os.hpp"

namespace canter {
namespace {

template <class T>
std::string little_endian(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

/// As much of Protocol Buffers' wire format as an Event needs.
class Message {
 public:
  Message& integer(int field, std::uint64_t value) { return tag(field, 0).varint(value); }
  Message& real(int field, double value) { return tag(field, 1).raw(little_endian(value)); }
  Message& real(int field, float value) { return tag(field, 5).raw(little_endian(value)); }
  Message& text(int field, const std::string& value) {
    return tag(field, 2).varint(value.size()).raw(value);
  }
  Message& part(int field, const Message& value) { return text(field, value.bytes_); }

  /// Framed as a TFRecord.
  std::string record() const {
    const auto checked = [](const std::string& bytes) {
      return bytes +
             little_endian(std::rotr(crc32c(std::as_bytes(std::span(bytes))), 15) + 0xA282EAD8U);
    };
    return checked(little_endian(std::uint64_t{bytes_.size()})) + checked(bytes_);
  }

 private:
  Message& tag(int field, int wire_type) { return varint(8 * field + wire_type); }
  Message& varint(std::uint64_t value) {
    for (; value >= 128; value /= 128) bytes_ += static_cast<char>(128 + value % 128);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  Message& raw(const std::string& bytes) {
    bytes_ += bytes;
    return *this;
  }

  std::string bytes_;
};

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Counts that were filled in without `add` stand at their bins' centres.
Histogram::Added summary_of(const Histogram& histogram, double width) {
  if (histogram.added.count == std::reduce(histogram.counts.begin(), histogram.counts.end()))
    return histogram.added;
  Histogram::Added summary{.least = histogram.low, .most = histogram.high};
  for (double middle = histogram.low + width / 2; const double count : histogram.counts) {
    summary.count += count;
    summary.sum += count * middle;
    summary.sum_of_squares += count * middle * middle;
    middle += width;
  }
  return summary;
}

Message as_message(const Histogram& histogram) {
  const double width =
      (histogram.high - histogram.low) / static_cast<double>(histogram.counts.size());
  Message message;
  for (double edge = histogram.low; const double count : histogram.counts)
    message.real(6, edge += width).real(7, count);
  const auto [count, least, most, sum, squares] = summary_of(histogram, width);
  return message.real(1, least).real(2, most).real(3, count).real(4, sum).real(5, squares);
}

}  // namespace

void TensorBoardLog::open() {
  if (!file_.empty()) return;
  const double now = seconds_since_1970();
  const auto file = path() / fmt::format("events.out.tfevents.{:.6f}.{}", now, os::process_id());
  append(file, Message().real(1, now).text(3, "brain.Event:2").record());
  file_ = file;
}

void TensorBoardLog::write(const Run& run) {
  Message summary;
  for (const auto& [name, value] : run.report())
    summary.part(1, Message().text(1, name).real(2, static_cast<float>(value)));
  for (const auto& [name, bins] : run.learner.histograms())
    summary.part(1, Message().text(1, name).part(5, as_message(bins)));
  append(file_,
         Message().real(1, seconds_since_1970()).integer(2, run.steps()).part(5, summary).record());
}

}  // namespace canter
