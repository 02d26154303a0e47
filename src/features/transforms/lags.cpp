// A number as it was some rows earlier. The parameters are the lags. The state is a ring of the last values, after the
// place of the oldest of them. The ring grows as rows come.
#include <fmt/format.h>

#include <algorithm>

#include "features/log_tracker.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// The lags thin out as they get longer. There are fewer, or none, where the inputs or their memory would be too much.
std::vector<int> lags_to_choose_from(const Table& table, std::int64_t features, std::int64_t inputs) {
  constexpr std::int64_t kMostLagInputs = 300, kMostCells = 50'000'000, kRowsPerLag = 20;
  const std::int64_t longest = table.rows / static_cast<std::int64_t>(group_count(table.keys)) / kRowsPerLag;
  for (std::vector<int> lags :
       {std::vector{1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64}, {1, 2, 4, 8, 16, 32}}) {
    std::erase_if(lags, [&](int lag) { return lag > longest; });
    const std::int64_t added = features * std::ssize(lags);
    if (added <= kMostLagInputs && added * table.rows <= kMostCells && inputs + 2 * kMostLagInputs <= kMaxInputs)
      return lags;
  }
  return {};
}

struct LagsKind final : TransformKind {
  void fit(Schema& schema, const Fitting& fitting) const override {
    const HistoryOptions& options = fitting.options;
    std::vector<std::size_t> features = history_features(schema, options);
    if (!options.lag_columns.empty()) {
      HistoryOptions limited = options;
      limited.columns = options.lag_columns;
      const std::vector<std::size_t> named = history_features(schema, limited, "lags_of");
      std::erase_if(features, [&](std::size_t feature) { return std::ranges::count(named, feature) == 0; });
    }
    const std::vector<double> lags = ascending(
        options.choose_lags ? lags_to_choose_from(fitting.table, std::ssize(features), schema.inputs()) : options.lags);
    for (const std::size_t feature : features)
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
    const auto [low, high] = remembered_range(strip.schema.features[transform.source]);
    for (const StripRow row : strip.rows) {
      const double cell = cells[row.index], value = cell < low || cell > high ? NAN : cell;
      std::vector<double>& state = strip.states[row.group];
      if (state.size() < 2 || row.steps > LogRules::kLeastGap) state = {0, value};
      const std::ptrdiff_t filled = std::ssize(state) - 1;
      const std::ptrdiff_t oldest =
          state[0] > 0 && state[0] < static_cast<double>(filled) ? static_cast<std::ptrdiff_t>(state[0]) : 0;
      for (std::size_t i = 0; const Scaling& scaling : transform.scaling) {
        const std::ptrdiff_t place = oldest - std::min(static_cast<std::ptrdiff_t>(lags[i]), filled);
        const double stored = state[1 + (place < 0 ? place + filled : place)],
                     earlier = std::isnan(stored) ? fill : stored;
        strip.put(row, i++, earlier, scaling(earlier));
      }
      if (filled < length) {
        state.push_back(value);
      } else {
        state[1 + oldest] = value;
        state[0] = oldest + 1 < filled ? static_cast<double>(oldest + 1) : 0;
      }
    }
  }

  std::string c_code() const override {
    return R"(const int starts = isnan(*past) || (k == 0 && steps > )" + fmt::format("{}", LogRules::kLeastGap) + R"();
const long length = (long)parameters[inputs - 1], oldest = starts ? 0 : (long)*past;
double *ring = past + 1;
for (long i = 0; starts && i < length; ++i) ring[i] = remembered;
y = ring[(oldest + length - (long)parameters[k]) % length];
if (k == inputs - 1) ring[oldest] = remembered;
*past = (double)((oldest + (k == inputs - 1)) % length);)";
  }
};

}  // namespace

const TransformKind& kLags = LagsKind();

}  // namespace mlptrain
