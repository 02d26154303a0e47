#include "report/tensorboard.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>
#include <fstream>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <system_error>

namespace mlptrain {
namespace {

using protozero::pbf_writer;

// Field numbers, from TensorBoard's event.proto, summary.proto and plugins/hparams/plugin_data.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7, kUnknownField = 15 };
enum SessionLogField { kSessionStatus = 1 };
enum SummaryField { kValue = 1 };
enum ValueField { kTag = 1, kSimpleValue = 2, kImage = 4, kMetadata = 9 };
enum ImageField { kImageHeight = 1, kImageWidth = 2, kColorspace = 3, kEncodedImage = 4 };
enum MetadataField { kPluginData = 1 };
enum PluginDataField { kPluginName = 1, kContent = 2 };
enum HParamsField { kSessionStartInfo = 3, kSessionEndInfo = 4 };
enum SessionStartField { kHParams = 1 };
enum SessionEndField { kStatus = 1 };
enum MapEntryField { kKey = 1, kMapped = 2 };
enum VariantField { kNumberValue = 2, kStringValue = 3, kBoolValue = 4 };
constexpr int kRgb = 3, kStatusSuccess = 1, kSessionStart = 1;

constexpr std::string_view kPrefix = "events.out.tfevents.", kSuffix = ".mlptrain";
constexpr std::size_t kFlushBytes = 1 << 18;
constexpr std::uintmax_t kMaxBytesToBlank = 16 << 20;  // A new run deletes a larger log instead of blanking it.

// A record is a length, its checksum, an event and its checksum.
constexpr std::size_t kRecordHeadBytes = 12, kChecksumBytes = 4;

double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

// Appends the bytes and their masked CRC-32C.
void append_checked(std::string& out, const void* bytes, std::size_t size) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes, size);
  const std::uint32_t sum = crc.checksum();
  const std::uint32_t masked = (sum >> 15 | sum << 17) + 0xA282EAD8U;
  out.append(static_cast<const char*>(bytes), size).append(reinterpret_cast<const char*>(&masked), sizeof masked);
}

void add_scalar(std::string& summary, std::string_view tag, double number) {
  pbf_writer parent(summary);
  pbf_writer value(parent, kValue);
  value.add_string(kTag, tag.data(), tag.size());
  value.add_float(kSimpleValue, static_cast<float>(number));
}

std::string epoch_summary(const EpochRecord& record) {
  std::string summary;
  add_scalar(summary, "Loss/train", record.train_loss);
  if (!std::isnan(record.val_loss)) add_scalar(summary, "Loss/val", record.val_loss);
  return summary;
}

// Reads a part of a record and its checksum. False where that is cut short or damaged.
bool read_checked(std::istream& stream, std::size_t size, std::string& bytes) {
  bytes.resize(size + kChecksumBytes);
  if (!stream.read(bytes.data(), std::ssize(bytes))) return false;
  std::string expected;
  append_checked(expected, bytes.data(), size);
  const bool intact = bytes == expected;
  bytes.resize(size);
  return intact;
}

// Lists the logs that mlptrain wrote, sorted by name, which puts the oldest first.
std::vector<std::filesystem::path> own_logs(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> logs;
  std::error_code ignored;  // A folder that cannot be read is reported when the new log is opened.
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) logs.push_back(entry);
  }
  std::ranges::sort(logs);
  return logs;
}

std::string session_start(const HyperparameterList& values) {
  std::string message;
  pbf_writer info(message);
  for (const auto& [name, value] : values) {
    pbf_writer entry(info, kHParams);
    entry.add_string(kKey, name);
    pbf_writer variant(entry, kMapped);
    if (const auto* number = std::get_if<double>(&value)) variant.add_double(kNumberValue, *number);
    if (const auto* text = std::get_if<std::string>(&value)) variant.add_string(kStringValue, *text);
    if (const auto* flag = std::get_if<bool>(&value)) variant.add_bool(kBoolValue, *flag);
  }
  return message;
}

std::string hparams_summary(const char* tag, HParamsField field, const std::string& message) {
  std::string summary;
  {
    pbf_writer parent(summary);
    pbf_writer value(parent, kValue);
    value.add_string(kTag, tag);
    pbf_writer metadata(value, kMetadata);
    pbf_writer plugin(metadata, kPluginData);
    plugin.add_string(kPluginName, "hparams");
    pbf_writer(plugin, kContent).add_message(field, message);
  }
  return summary;
}

}  // namespace

void remove_tensorboard_logs(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const std::filesystem::path& log : own_logs(folder)) std::filesystem::remove(log, ignored);
}

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder, std::span<const EpochRecord> loss_curve) {
  const std::vector<std::filesystem::path> logs = own_logs(folder);
  // A log that has other hard links also belongs to a copy of the run, so it must not be edited in place.
  std::error_code unknown;
  if (logs.size() == 1 && std::filesystem::hard_link_count(logs.front(), unknown) == 1 &&
      (!loss_curve.empty() || std::filesystem::file_size(logs.front(), unknown) <= kMaxBytesToBlank)) {
    path_ = logs.front();
    file_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
  }
  if (file_ >= 0) {
    reuse_records(loss_curve);
  } else {
    remove_tensorboard_logs(folder);
    path_ = folder / fmt::format("{}{:.6f}{}", kPrefix, now(), kSuffix);
    file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file_ < 0) fail();
  }
  if (file_bytes_ == 0) {
    pbf_writer event(event_);
    event.add_double(kWallTime, now());
    event.add_string(kFileVersion, "brain.Event:2");
    queue_record(event_);
  }
  queue_restart();
  flush();
  add_epochs(loss_curve.subspan(epoch_));
}

// Keeps the records that match `loss_curve`. Any other's summary becomes an unknown field of zeros, which readers skip.
void TensorBoardWriter::reuse_records(std::span<const EpochRecord> loss_curve) {
  std::error_code unknown;
  const std::uintmax_t file_size = std::filesystem::file_size(path_, unknown);
  std::ifstream stream(path_, std::ios::binary);
  for (std::string event; read_checked(stream, sizeof(std::uint64_t), event);) {
    std::uint64_t size = 0;
    std::memcpy(&size, event.data(), sizeof size);
    if (size > file_size || !read_checked(stream, size, event)) break;
    const off_t offset = file_bytes_ + static_cast<off_t>(kRecordHeadBytes);
    file_bytes_ = offset + static_cast<off_t>(size + kChecksumBytes);

    protozero::pbf_reader fields(event);
    std::int64_t step = 0;
    if (fields.next(kWallTime)) last_wall_time_ = std::max(last_wall_time_, fields.get_double());
    if (fields.next(kStep)) step = fields.get_int64();
    const std::size_t tag = event.size() - fields.length();
    if (!fields.next() || fields.tag() != kSummary) continue;
    const std::string summary = fields.get_string();
    if (step == epoch_ + 1 && step <= std::ssize(loss_curve) && summary == epoch_summary(loss_curve[epoch_])) {
      ++epoch_;
      continue;
    }
    event.resize(tag);
    pbf_writer(event).add_bytes(kUnknownField, std::string(summary.size(), '\0'));
    std::string blank;
    append_checked(blank, event.data(), event.size());
    if (pwrite(file_, blank.data(), blank.size(), offset) != std::ssize(blank)) return fail();
  }
  if (ftruncate(file_, file_bytes_) != 0 || lseek(file_, 0, SEEK_END) < 0) fail();
}

// Makes a TensorBoard that has read later epochs forget them.
void TensorBoardWriter::queue_restart() {
  event_.clear();
  pbf_writer event(event_);
  event.add_double(kWallTime, now());
  event.add_int64(kStep, epoch_ + 1);
  pbf_writer(event, kSessionLog).add_enum(kSessionStatus, kSessionStart);
  queue_record(event_);
}

TensorBoardWriter::~TensorBoardWriter() {
  if (file_ >= 0) close(file_);
}

void TensorBoardWriter::add_epochs(std::span<const EpochRecord> epochs) {
  if (epochs.empty()) return;
  const double start_of_training = now() - epochs.back().seconds;
  for (const EpochRecord& record : epochs) {
    ++epoch_;
    queue_summary(start_of_training + record.seconds, epoch_summary(record));
    if (queued_.size() >= kFlushBytes) flush();
  }
  flush();
}

void TensorBoardWriter::add_image(std::string_view tag, const report::Png& image) {
  std::string summary;
  {
    pbf_writer parent(summary);
    pbf_writer value(parent, kValue);
    value.add_string(kTag, tag.data(), tag.size());
    pbf_writer fields(value, kImage);
    fields.add_int32(kImageHeight, image.height);
    fields.add_int32(kImageWidth, image.width);
    fields.add_int32(kColorspace, kRgb);
    fields.add_bytes(kEncodedImage, image.bytes);
  }
  queue_summary(now(), summary);
  flush();
}

void TensorBoardWriter::add_hyperparameters(const HyperparameterList& values, const MetricList& metrics) {
  queue_summary(now(), hparams_summary("_hparams_/session_start_info", kSessionStartInfo, session_start(values)));
  std::string summary;
  for (const auto& [tag, number] : metrics) add_scalar(summary, tag, number);
  queue_summary(now(), summary);
  std::string end;
  pbf_writer(end).add_enum(kStatus, kStatusSuccess);
  queue_summary(now(), hparams_summary("_hparams_/session_end_info", kSessionEndInfo, end));
  flush();
}

void TensorBoardWriter::queue_summary(double wall_time, std::string_view summary) {
  last_wall_time_ = std::max(last_wall_time_, wall_time);
  event_.clear();
  pbf_writer event(event_);
  event.add_double(kWallTime, last_wall_time_);
  event.add_int64(kStep, epoch_);
  event.add_message(kSummary, summary.data(), summary.size());
  queue_record(event_);
}

void TensorBoardWriter::queue_record(std::string_view event) {
  const std::uint64_t size = event.size();
  append_checked(queued_, &size, sizeof size);
  append_checked(queued_, event.data(), event.size());
}

void TensorBoardWriter::flush() {
  for (std::string_view rest = queued_; file_ >= 0 && !rest.empty();) {
    const ssize_t written = write(file_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      fail();
    }
  }
  file_bytes_ += std::ssize(queued_);
  queued_.clear();
}

void TensorBoardWriter::fail() {
  failure_ = fmt::format("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
  if (file_ < 0) return;
  if (ftruncate(file_, file_bytes_) != 0) failure_ += "; its last record may be cut short";
  close(std::exchange(file_, -1));
}

}  // namespace mlptrain
