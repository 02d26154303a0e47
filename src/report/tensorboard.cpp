#include "report/tensorboard.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <protozero/pbf_writer.hpp>
#include <system_error>

namespace mlptrain {
namespace {

using protozero::pbf_writer;

// Field numbers, from TensorBoard's event.proto, summary.proto and plugins/hparams/plugin_data.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5 };
enum SummaryField { kValue = 1 };
enum ValueField { kTag = 1, kSimpleValue = 2, kImage = 4, kMetadata = 9 };
enum ImageField { kHeight = 1, kWidth = 2, kColorspace = 3, kEncodedImage = 4 };
enum MetadataField { kPluginData = 1 };
enum PluginDataField { kPluginName = 1, kContent = 2 };
enum HParamsField { kSessionStartInfo = 3, kSessionEndInfo = 4 };
enum SessionStartField { kHParams = 1 };
enum SessionEndField { kStatus = 1 };
enum MapEntryField { kKey = 1, kMapped = 2 };
enum VariantField { kNumberValue = 2, kStringValue = 3, kBoolValue = 4 };
constexpr int kRgb = 3, kStatusSuccess = 1;

constexpr std::string_view kPrefix = "events.out.tfevents.", kSuffix = ".mlptrain";
constexpr std::size_t kFlushBytes = 1 << 18;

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
  std::error_code ignored;  // A folder that cannot be changed is reported when the new log is opened.
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) std::filesystem::remove(entry, ignored);
  }
}

TensorBoardWriter::TensorBoardWriter(const std::filesystem::path& folder)
    : path_(folder / fmt::format("{}{:.6f}{}", kPrefix, now(), kSuffix)) {
  remove_tensorboard_logs(folder);
  file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file_ < 0) fail();
  pbf_writer event(event_);
  event.add_double(kWallTime, now());
  event.add_string(kFileVersion, "brain.Event:2");
  queue_record(event_);
  flush();
}

TensorBoardWriter::~TensorBoardWriter() {
  if (file_ >= 0) close(file_);
}

void TensorBoardWriter::add_epochs(std::span<const EpochRecord> epochs) {
  if (epochs.empty()) return;
  const double start_of_training = now() - epochs.back().seconds;
  std::string summary;
  for (const EpochRecord& record : epochs) {
    ++epoch_;
    summary.clear();
    add_scalar(summary, "Loss/train", record.train_loss);
    if (!std::isnan(record.val_loss)) add_scalar(summary, "Loss/val", record.val_loss);
    queue_summary(start_of_training + record.seconds, summary);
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
    fields.add_int32(kHeight, image.height);
    fields.add_int32(kWidth, image.width);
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
