#include "train/checkpoint.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/atomic_file.hpp"
#include "model/json.hpp"
#include "model/safetensors.hpp"
#include "train/options.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNextFile = "checkpoint.next.safetensors";
constexpr const char* kLatestFile = "checkpoint.safetensors";
constexpr const char* kPreviousFile = "checkpoint.previous.safetensors";
constexpr const char* kMetadataKey = "mlptrain_checkpoint";

// The checksum covers the whole file with its own digits as zeros. This holds for every format, so that a damaged file
// can be told from a newer one.
constexpr std::string_view kChecksumField = R"("crc32":")";
constexpr std::string_view kBlankChecksum = "00000000";

constexpr std::array<const char*, 4> kStatusNames = {"running", "finished", "stopped_early", "diverged"};
constexpr std::array<std::pair<const char*, std::vector<double> MemberState::*>, 4> kStateTensors = {{
    {"weights", &MemberState::weights},
    {"first_moment", &MemberState::first_moment},
    {"second_moment", &MemberState::second_moment},
    {"best_weights", &MemberState::best_weights},
}};

// Writes the checksum into its field, and returns what stood there: nothing, if there is no such field.
std::string seal(std::string& bytes) {
  const std::size_t field = bytes.find(kChecksumField);
  const std::size_t digits = kBlankChecksum.size();
  if (field == std::string::npos || field + kChecksumField.size() + digits > bytes.size()) return "";
  const std::size_t at = field + kChecksumField.size();
  std::string stored = bytes.substr(at, digits);
  bytes.replace(at, digits, kBlankChecksum);
  const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  bytes.replace(at, digits, fmt::format("{:08x}", sum));
  return stored;
}

bool is_intact(std::string& bytes) {
  const std::string stored = seal(bytes);
  return !stored.empty() && bytes.substr(bytes.find(kChecksumField) + kChecksumField.size(), stored.size()) == stored;
}

std::string tensor_name(std::size_t member, const char* part) { return fmt::format("member{}.{}", member, part); }

bool fits_fp32(const MemberState& state) {
  return std::ranges::all_of(kStateTensors, [&](const auto& tensor) {
    return std::ranges::all_of(state.*tensor.second, [](double value) { return static_cast<float>(value) == value; });
  });
}

// Holds the converted values that the views point into.
struct TensorList {
  std::vector<TensorView> views;
  std::deque<std::vector<float>> floats;
  std::deque<std::vector<double>> doubles;
};

Json encode_member(const SavedMember& member, std::size_t index, TensorList& tensors) {
  const bool fp32 = fits_fp32(member.state);
  for (const auto& [part, field] : kStateTensors) {
    const std::vector<double>& values = member.state.*field;
    if (values.empty()) continue;
    TensorView view = {tensor_name(index, part), {values.size()}, std::span(values)};
    if (fp32) view.values = std::span<const float>(tensors.floats.emplace_back(values.begin(), values.end()));
    tensors.views.push_back(std::move(view));
  }
  std::vector<double>& history = tensors.doubles.emplace_back();
  for (const EpochRecord& epoch : member.history) {
    history.insert(history.end(), {epoch.train_loss, epoch.val_loss, epoch.seconds});
  }
  tensors.views.push_back(
      {tensor_name(index, "history"), {member.history.size(), 3}, std::span<const double>(history)});

  const Cursor& cursor = member.state.cursor;
  const bool diverged = cursor.status == Status::kDiverged;  // JSON cannot hold its error.
  return {{"parameters", member.state.weights.size()},
          {"fp32", fp32},
          {"step", cursor.step},
          {"epoch", cursor.epoch},
          {"batch", cursor.batch},
          {"status", kStatusNames.at(static_cast<std::size_t>(cursor.status))},
          {"squared_error", diverged ? 0 : cursor.squared_error},
          {"best_loss", cursor.best_loss},
          {"best_epoch", cursor.best_epoch}};
}

Cursor decode_cursor(const Json& fields, const SafetensorsFile& file) {
  const auto count = [&](const char* key, std::int64_t most) {
    return static_cast<std::int64_t>(json_count(fields.at(key), 0, most, key));
  };
  const auto* status = std::ranges::find(kStatusNames, fields.at("status").get<std::string>());
  if (status == kStatusNames.end()) file.damaged("a member has an unknown status");
  return {count("step", INT64_MAX),
          count("epoch", kMaxEpochs),
          static_cast<std::int32_t>(count("batch", INT32_MAX)),
          static_cast<Status>(status - kStatusNames.begin()),
          fields.at("squared_error").get<double>(),
          fields.at("best_loss").get<double>(),
          count("best_epoch", kMaxEpochs)};
}

SavedMember decode_member(const Json& fields, std::size_t index, const SafetensorsFile& file) {
  SavedMember member;
  member.state.cursor = decode_cursor(fields, file);
  const TensorShape shape = {fields.at("parameters").get<std::uint64_t>()};
  for (const auto& [part, field] : kStateTensors) {
    const std::string name = tensor_name(index, part);
    if (field == &MemberState::best_weights && !file.contains(name)) continue;
    if (fields.at("fp32").get<bool>()) {
      const std::vector<float> values = file.floats(name, shape);
      (member.state.*field).assign(values.begin(), values.end());
    } else {
      member.state.*field = file.doubles(name, shape);
    }
  }
  const auto epochs = static_cast<std::uint64_t>(member.state.cursor.epoch);
  const std::vector<double> history = file.doubles(tensor_name(index, "history"), {epochs, 3});
  for (std::size_t i = 0; i < history.size(); i += 3) {
    member.history.push_back({history[i], history[i + 1], history[i + 2]});
  }
  return member;
}

std::optional<Checkpoint> read_checkpoint(const fs::path& path) {
  std::string bytes(fs::file_size(path), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  }
  return decode_checkpoint(std::move(bytes), path.string());
}

void move_file(const fs::path& from, const fs::path& to) {
  std::error_code failure;
  fs::rename(from, to, failure);
  if (failure) throw Error(fmt::format("cannot write {}: {}", to.string(), failure.message()));
}

}  // namespace

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  Json fields = {{"format", kCheckpointFormat},     {"data", fmt::format("{:016x}", checkpoint.data_fingerprint)},
                 {"settings", checkpoint.settings}, {"engine", checkpoint.engine},
                 {"members", Json::array()},        {"precision", checkpoint.precision}};
  for (const auto& [name, phase] : kPhases) fields["seconds"][name] = checkpoint.seconds.*phase;
  TensorList tensors;
  for (std::size_t i = 0; i < checkpoint.members.size(); ++i) {
    fields["members"].push_back(encode_member(checkpoint.members[i], i, tensors));
  }
  std::string bytes =
      encode_safetensors(tensors.views, {{"crc32", std::string(kBlankChecksum)}, {kMetadataKey, dump_json(fields)}});
  seal(bytes);
  return bytes;
}

std::optional<Checkpoint> decode_checkpoint(std::string bytes, const std::string& file_name) {
  if (!is_intact(bytes)) return std::nullopt;
  const SafetensorsFile file(std::move(bytes), file_name);
  try {
    const Json fields = parse_json(file.metadata().at(kMetadataKey));
    if (const auto format = fields.at("format").get<std::int64_t>(); format > kCheckpointFormat) {
      throw InputError(fmt::format("{} has checkpoint format {}, and this mlptrain reads up to {}; use a newer one",
                                   file_name, format, kCheckpointFormat));
    }
    Checkpoint checkpoint;
    checkpoint.data_fingerprint = std::stoull(fields.at("data").get<std::string>(), nullptr, 16);
    fields.at("settings").get_to(checkpoint.settings);
    fields.at("engine").get_to(checkpoint.engine);
    fields.at("precision").get_to(checkpoint.precision);
    for (const auto& [name, phase] : kPhases) checkpoint.seconds.*phase = fields.at("seconds").value(name, 0.0);
    for (const Json& member : json_list(fields, "members")) {
      checkpoint.members.push_back(decode_member(member, checkpoint.members.size(), file));
    }
    return checkpoint;
  } catch (const Json::exception&) {
    file.damaged("its description lacks a field, or has one of the wrong type");
  } catch (const std::logic_error&) {
    file.damaged("it is not a checkpoint");
  }
}

void save_checkpoint(const fs::path& folder, const Checkpoint& checkpoint) {
  write_file(folder / kNextFile, encode_checkpoint(checkpoint));
  if (fs::exists(folder / kLatestFile)) move_file(folder / kLatestFile, folder / kPreviousFile);
  move_file(folder / kNextFile, folder / kLatestFile);
}

FoundCheckpoint load_checkpoint(const fs::path& folder) {
  std::string damage;
  for (const char* name : {kLatestFile, kPreviousFile}) {
    if (!fs::exists(folder / name)) continue;
    if (std::optional<Checkpoint> checkpoint = read_checkpoint(folder / name)) {
      if (damage.empty()) return {std::move(checkpoint), ""};
      fs::remove(folder / kLatestFile);  // The next save would put it in the place of the whole one.
      return {std::move(checkpoint), damage + "; going on from the previous checkpoint"};
    }
    damage += damage.empty() ? fmt::format("{} is damaged (its checksum fails)", (folder / name).string())
                             : ", and so is the previous checkpoint";
  }
  if (damage.empty()) return {};
  throw InputError(damage + "; --config with the run's config.toml trains it again from the first epoch");
}

void remove_checkpoints(const fs::path& folder) {
  for (const char* name : {kNextFile, kPreviousFile, kLatestFile}) fs::remove(folder / name);
}

}  // namespace mlptrain
