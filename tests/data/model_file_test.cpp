#include <gmock/gmock.h>

#include <fstream>
#include <iterator>

#include "data/reader_checks.hpp"
#include "model/safetensors.hpp"
#include "model/scores.hpp"

namespace mlptrain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kVersion1 = MLPTRAIN_FIXTURES "/model_v1.safetensors";

std::string stored_bytes() {
  std::ifstream file(kVersion1, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

std::string refusal_of(const std::string& bytes) {
  try {
    decode_model(bytes, "m");
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

std::string with_header(const std::string& header, const std::string& values) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + values;
}

// The stored file with some of its header rewritten.
std::string edited(const std::string& from, const std::string& to) {
  const std::string bytes = stored_bytes();
  const std::size_t end = bytes.size() - 32 * sizeof(float);
  std::string header = bytes.substr(8, end - 8);
  return with_header(header.replace(header.find(from), from.size(), to), bytes.substr(end));
}

TEST(ModelFile, Version1StillReadsAndIsWrittenAgainWhole) {
  const Model model = load_model(kVersion1);
  EXPECT_EQ(model.describe(), "4-2-2");
  EXPECT_THAT(model.schema.input_names(), ElementsAre("speed", "mode=idle", "mode=Run", "fan"));
  EXPECT_THAT(SafetensorsFile::read(kVersion1).floats("member1.fc2.weight", {2, 2}), ElementsAre(2, 1, -1, 0.5));
  const Model again = decode_model(encode_model(model), "again");
  EXPECT_EQ(again.schema, model.schema);
  EXPECT_EQ(again.members, model.members);
}

TEST(ModelFile, ScalingKeepsEveryBit) {
  Model model = load_model(kVersion1);
  model.schema.features[0].scaling = model.schema.transforms[0].scaling = {{1e9 + 1e-6, 1e-12 / 3}};
  EXPECT_EQ(decode_model(encode_model(model), "m").schema, model.schema);
}

TEST(ModelFile, RefusesEveryTruncationAndAChangedWeight) {
  std::string bytes = stored_bytes();
  for (std::size_t size = 0; size < bytes.size(); size += 7) EXPECT_FALSE(check_model_bytes(bytes.substr(0, size)));
  bytes[bytes.size() - 4] ^= 1;
  EXPECT_THAT(refusal_of(bytes), HasSubstr("checksum"));
}

TEST(ModelFile, RefusesANewerFormatByName) {
  EXPECT_THAT(refusal_of(edited(R"(format_version\":1)", R"(format_version\":9)")), HasSubstr("use a newer mlptrain"));
}

TEST(ModelFile, TrustsNoSizeThatItHasNotChecked) {
  EXPECT_THAT(refusal_of(std::string(8, '\x7f') + "{}"), HasSubstr("not a safetensors file"));
  EXPECT_THAT(refusal_of(edited("[2,4]", "[4611686018427387906,4]")), HasSubstr("does not fit its size"));
  EXPECT_THAT(refusal_of(edited("[0,32]", "[0,99999999999]")), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of(edited("[0,32]", "[8,40]")), HasSubstr("overlap"));
  EXPECT_THAT(refusal_of(edited(R"(members\":2)", R"(members\":4000000000)")), HasSubstr("members"));
  EXPECT_THAT(refusal_of(edited(R"(hidden\":[2])", R"(hidden\":[4096])")), HasSubstr("wrong type or shape"));
  EXPECT_THAT(refusal_of(edited(R"(fill\":1.0)", R"(fill\":7.0)")), HasSubstr("column \"mode\""));
  EXPECT_THAT(refusal_of(with_header("{\"a\":" + std::string(1'000'000, '['), "")), HasSubstr("nested"));
}

TEST(Safetensors, HoldsBothTypes) {
  const std::vector<float> floats = {1.5, -2};
  const std::vector<double> doubles = {0.1};
  const SafetensorsFile file(safetensors_header({{"f", {2}}, {"d", {1, 1}, sizeof(double)}}, {{"k", "v"}})
                                 .append(bytes_of(floats))
                                 .append(bytes_of(doubles)),
                             "s");
  EXPECT_EQ(file.floats("f", {2}), floats);
  EXPECT_EQ(file.doubles("d", {1, 1}), doubles);
  EXPECT_EQ(file.metadata().at("k"), "v");
  EXPECT_THROW(static_cast<void>(file.floats("d", {1, 1})), InputError);
}

TEST(Scores, MatchAWorkedCase) {
  // The first target's errors are 1, 0 and -2 about a variance of 6; the second is constant.
  const std::vector<double> actual = {1e9, 5, 1e9 + 3, 5, 1e9 + 6, 5}, predicted = {1e9 + 1, 5, 1e9 + 3, 5, 1e9 + 4, 6};
  const Scores scores = score(actual, predicted, 2);
  EXPECT_DOUBLE_EQ(scores.per_target[0].mse, 5.0 / 3);
  EXPECT_DOUBLE_EQ(scores.per_target[0].mae, 1);
  EXPECT_DOUBLE_EQ(scores.per_target[0].r2, 1 - 5.0 / 18);
  EXPECT_TRUE(std::isnan(scores.per_target[1].r2));
  EXPECT_DOUBLE_EQ(scores.overall.rmse, 1);
}

}  // namespace
}  // namespace mlptrain
