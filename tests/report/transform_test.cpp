// A kind of input that exists only in this file and in the list of kinds is fitted, stored, encoded and exported.
#include "features/transform.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "export/formats.hpp"
#include "features/encoder.hpp"
#include "features/schema_fit.hpp"
#include "table/column_builder.hpp"

namespace mlptrain {
namespace {

// The highest value so far, less that of the first training row.
struct PeakKind final : TransformKind {
  void fit(Schema& schema, const Fitting& fitting) const override {
    schema.add({this, 0, {fitting.table.columns[0].cells[fitting.train_rows.front()]}, {{0, 2}}});
  }
  StoredForm stored_form() const override { return {"peak"}; }
  InputText input(const Schema& schema, const Transform& transform, std::size_t) const override {
    return {schema.name_of_source(transform) + "_peak", "the highest value so far"};
  }
  std::size_t state_size(const Transform&) const override { return 1; }
  void encode(const Transform& transform, const Strip& strip) const override {
    for (const StripRow& row : strip.rows) {
      double& peak = *strip.state(row);
      peak = std::fmax(peak, strip.table.columns[transform.source].cells[row.index]);
      strip.put(row, 0, peak, transform.scaling[0](peak - transform.parameters[0]));
    }
  }
  std::string c_code() const override { return "*past = fmax(*past, value);\ny = *past - parameters[0];"; }
};

class ANewKind : public testing::Test {
 protected:
  void SetUp() override {
    transform_kinds().push_back(&kind);
    const std::vector<double> a = {1.5, 7.5, 3.5, 5.5}, b = {4, 2, 9, 1};
    table.columns = {number_column("a", a.data(), 4), number_column("b", b.data(), 4), number_column("y", b.data(), 4)};
    schema = fit_schema(table, rows, {.targets = 1, .features_chosen = true, .standardize = false}).schema;
    add_history(schema, {table, rows, {{}, {1}, {"a"}}, false, 1});
  }
  void TearDown() override { transform_kinds().pop_back(); }

  // The network adds its inputs up.
  [[nodiscard]] Model model() const { return make_model(schema, {{{4, {1}, 1}, {1, 1, 1, 1, 20, 1, 0}}}); }

  PeakKind kind;
  std::vector<RowIndex> rows = {0, 1, 2, 3};
  Table table = {"a table", 0, 4, {}};
  Schema schema;
};

TEST_F(ANewKind, IsFittedStoredAndEncodedForEachGroup) {
  const Schema stored = decode_model(encode_model(model()), "m").schema;
  EXPECT_TRUE(stored == schema);
  EXPECT_THAT(stored.input_names(), testing::ElementsAre("a", "a_lag1", "a_peak", "b"));
  table.keys.groups = {0, 0, 0, 1};
  Dataset data;
  std::vector<double> actual;
  Encoder(stored, /*strict=*/false).encode(table, rows, data, actual);
  EXPECT_EQ(data.x, (std::vector<float>{1.5, 1.5, 0, 4, 7.5, 1.5, 3, 2, 3.5, 7.5, 3, 9, 5.5, 5.5, 2, 1}));
}

TEST_F(ANewKind, IsAnInputOfTheOnnxGraph) {
  EXPECT_THAT(onnx_file(onnx_graph(model(), /*named_inputs=*/true), {}), testing::HasSubstr("a_peak"));
}

TEST_F(ANewKind, PassesTheSelfTestOfTheCHeader) {
  const std::string stem = testing::TempDir() + "mlptrain_peak_" + std::to_string(getpid());
  std::ofstream(stem + ".c") << encode_c_header(model(), "m", std::nullopt).text
                             << "int main(void) { return m_self_test(); }\n";
  const std::string command = "f='" + stem + R"('; cc -std=c99 "$f.c" -o "$f" -lm && "$f")";
  EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  for (const char* ending : {"", ".c"}) std::filesystem::remove(stem + ending);
}

}  // namespace
}  // namespace mlptrain
