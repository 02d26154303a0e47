// A state file is a safetensors file with one F64 tensor. Each group's lists follow each other there, and the metadata
// has their lengths.
#include "model/history_state.hpp"

#include <fmt/core.h>

#include "core/base64.hpp"
#include "model/json.hpp"
#include "model/safetensors.hpp"

namespace mlptrain {
namespace {

constexpr int kStateFormat = 1;
constexpr const char *kStateKey = "mlptrain_state", *kStateChecksumKey = "crc32", *kStateTensor = "history";

std::uint32_t identity_of(const Model& model) {
  std::uint32_t sum = 0;
  for (const std::string& name : model.schema.input_names()) sum = extend_crc32(sum, name);
  for (const Network& member : model.members) sum = extend_crc32(sum, bytes_of(member.weights));
  return sum;
}

std::string state_checksum(const std::string& description, const std::vector<double>& values) {
  return fmt::format("{:08x}", extend_crc32(extend_crc32(0, description), bytes_of(values)));
}

}  // namespace

std::string encode_state(const HistoryState& state, const Model& model) {
  Json json = {{"format", kStateFormat}, {"model", identity_of(model)}, {"groups", Json::array()}};
  std::vector<double> values = {0};  // The format has no empty tensor.
  for (const auto& [name, lists] : state) {
    Json& group = json["groups"].emplace_back(Json{{"name", to_base64(name)}, {"lengths", Json::array()}});
    for (const std::vector<double>& list : lists) {
      group["lengths"].push_back(list.size());
      values.insert(values.end(), list.begin(), list.end());
    }
  }
  json["values"] = values.size();
  const std::string description = dump_json(json);
  return safetensors_header({{kStateTensor, {values.size()}, sizeof(double)}},
                            {{kStateKey, description}, {kStateChecksumKey, state_checksum(description, values)}})
      .append(bytes_of(values));
}

HistoryState decode_state(const std::string& bytes, const Model& model, const std::string& file_name) {
  const SafetensorsFile file(bytes, file_name);
  TensorMetadata metadata = file.metadata();
  if (!metadata.contains(kStateKey)) throw InputError(fmt::format("{} is no state file of mlptrain", file_name));
  HistoryState state;
  try {
    const Json json = parse_json(metadata[kStateKey]);
    if (json.at("format") != kStateFormat) throw InputError(fmt::format("a newer mlptrain wrote {}", file_name));
    const std::vector<double> values = file.doubles(kStateTensor, {json.at("values").get<std::uint64_t>()});
    if (values.empty() || metadata[kStateChecksumKey] != state_checksum(metadata[kStateKey], values))
      file.damaged("its checksum does not match");
    if (json.at("model") != identity_of(model))
      throw InputError(fmt::format("{} holds the history of another model; remove it to start afresh", file_name));
    auto next = values.begin() + 1;
    for (const Json& group : json_list(json, "groups")) {
      GroupState& lists = state[from_base64(group.at("name").get<std::string>())];
      for (const Json& length : json_list(group, "lengths")) {
        const auto count =
            static_cast<std::ptrdiff_t>(json_count(length, 0, values.end() - next, "a length in " + file_name));
        lists.emplace_back(next, next + count);
        next += count;
      }
    }
  } catch (const Json::exception&) {
    file.damaged("its description lacks a field, or has one of the wrong type");
  }
  return state;
}

}  // namespace mlptrain
