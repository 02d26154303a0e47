// A number as it was some rows earlier. The parameters are the lags. The state is a ring of the last values, after the
// place of the oldest of them.
#include <fmt/format.h>

#include <algorithm>

#include "features/transform.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

struct LagsKind final : TransformKind {
  void fit(Schema& schema, const Fitting& fitting) const override {
    const std::vector<double> lags = ascending(fitting.options.lags);
    for (const std::size_t feature : history_features(schema, fitting.options))
      schema.add({this, feature, lags, std::vector(lags.size(), schema.features[feature].scaling.front())});
  }

  std::string describe(const Transform& transform) const override {
    return fmt::format("lags {}", fmt::join(transform.parameters, ", "));
  }
  StoredForm stored_form() const override { return {"lags"}; }
  std::size_t count_inputs(const Schema& schema, const Transform& stored) const override {
    return checked_counts(schema, stored, kMaxLag);
  }
  std::size_t state_size(const Transform& transform) const override { return 1 + transform.parameters.back(); }

  InputText input(const Schema& schema, const Transform& transform, std::size_t index) const override {
    const Column& column = schema.features[transform.source];
    return {fmt::format("{}_lag{}", column.name, transform.parameters[index]),
            fmt::format("{} as it was {} earlier, or in the session's first row; {} where that is missing", column.name,
                        counted(std::lround(transform.parameters[index]), "row"), column.fill)};
  }

  void encode(const Transform& transform, const Strip& strip) const override {
    const double fill = strip.schema.features[transform.source].fill;
    const Cells& cells = strip.table.columns[transform.source].cells;
    const std::span lags = transform.parameters;
    const auto length = static_cast<std::ptrdiff_t>(lags.back());
    for (const StripRow row : strip.rows) {
      double *state = strip.state(row), *ring = state + 1, value = cells[row.index];
      if (std::isnan(*state)) {
        *state = 0;
        std::fill_n(ring, length, value);
      }
      const auto oldest = static_cast<std::ptrdiff_t>(*state);
      for (std::size_t i = 0; const Scaling& scaling : transform.scaling) {
        const std::ptrdiff_t place = oldest - static_cast<std::ptrdiff_t>(lags[i]);
        const double stored = ring[place < 0 ? place + length : place], earlier = std::isnan(stored) ? fill : stored;
        strip.put(row, i++, earlier, scaling(earlier));
      }
      ring[oldest] = value;
      *state = oldest + 1 < length ? *state + 1 : 0;
    }
  }

  std::string c_code() const override {
    return R"(const long length = (long)parameters[inputs - 1], oldest = isnan(*past) ? 0 : (long)*past;
double *ring = past + 1;
for (long i = 0; isnan(*past) && i < length; ++i) ring[i] = value;
y = ring[(oldest + length - (long)parameters[k]) % length];
if (k == inputs - 1) ring[oldest] = value;
*past = (double)((oldest + (k == inputs - 1)) % length);)";
  }
};

}  // namespace

const TransformKind& kLags = LagsKind();

}  // namespace mlptrain
