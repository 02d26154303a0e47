#include "export/raw_network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/random.hpp"
#include "features/transform.hpp"

namespace mlptrain {
namespace {

// Exports are held to 1e-4 of a target's standard deviation. The probes are few, so they are held to half of that.
constexpr double kTolerance = 5e-5;
// Real rows are many more than the probes, and may lie where the network is steeper.
constexpr double kRealRowsFactor = 5;
constexpr double kLeastCoarseness = 8 * std::numeric_limits<float>::epsilon();  // Below it, no column is at fault.
constexpr double kProbeBudget = 2e8;                                            // In multiplications.
constexpr std::size_t kMostNamedColumns = 5;

// The gap between neighbouring float32 values at the column's size, in standard deviations.
double coarseness_of(const Column& column) {
  using Float = std::numeric_limits<float>;
  const double size = std::abs(column.scaling.front().offset) + spread_of(column);
  if (size > Float::max() || 1 / spread_of(column) > Float::max()) return Float::max();
  return size * Float::epsilon() / spread_of(column);
}

// Raw inputs like a training row's: a level of each category, and numbers within two deviations of their mean or,
// in every other row, anywhere in their range.
std::vector<double> probe_row(const Schema& schema, std::uint32_t row) {
  std::vector<double> inputs;
  double draw = 0;
  for (std::size_t source = kTimeSource; const Transform& transform : schema.transforms) {
    if (transform.source == kTimeSource) break;
    if (std::exchange(source, transform.source) != transform.source)
      draw = random_words(0, RandomUse::kSampling, row, 0, inputs.size()).word[0] * 0x1p-32;
    const Column& column = schema.features[source];
    const Scaling& own = column.scaling.front();
    const double value =
        row % 2 == 0 ? own.offset + (4 * draw - 2) * spread_of(column) : std::lerp(column.min, column.max, draw);
    const int level = column.kind == ColumnKind::kCategory ? static_cast<int>(draw * column.levels.size()) : -1;
    for (int i = 0; const auto [offset, scale] : transform.scaling) {  // Any other kind is as far out as the number is.
      inputs.push_back(transform.kind == &kNumbers  ? std::clamp(value, column.min, column.max)
                       : transform.kind == &kOneHot ? static_cast<double>(i++ == level)
                                                    : offset + own(value) * scale);
    }
  }
  inputs.resize(schema.inputs());  // The calendar's inputs are 0, as for a row without a time.
  return inputs;
}

// The largest difference between the export and `predict`, in deviations of the target; infinite on overflow.
double worst_probe_error(const Model& model) {
  const double row_cost = static_cast<double>(model.parameter_count());
  const auto count = static_cast<std::int64_t>(std::clamp(kProbeBudget / row_cost, 32.0, 1024.0));
  Dataset raw{count, model.schema.inputs(), model.outputs(), {}, {}}, scaled = raw;
  const std::vector<Scaling> scalings = model.schema.input_scalings();
  for (std::int64_t row = 0; row < count; ++row) {
    const std::vector<double> inputs = probe_row(model.schema, row);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      raw.x.push_back(static_cast<float>(inputs[i]));
      scaled.x.push_back(static_cast<float>(scalings[i](inputs[i])));
    }
  }
  std::vector<RowIndex> rows(count);
  std::iota(rows.begin(), rows.end(), 0);

  const std::vector<double> expected = predict(model, *make_resident(Device{}, scaled), rows).values;
  std::vector<float> sums(expected.size());
  for (std::size_t member = 0; member < model.members.size(); ++member) {
    const auto [shape, weights, share] = fold_scaling(model, member);
    const std::vector<float> outputs = make_resident(Device{}, raw)->predict(shape, weights, rows);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += static_cast<float>(share) * outputs[i];
  }
  double worst = 0;
  std::size_t wild = 0;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const double error = std::abs(sums[i] / static_cast<float>(model.total_share()) - expected[i]);
    if (!std::isfinite(error)) return std::numeric_limits<double>::infinity();
    const Column& target = model.schema.targets[i % model.outputs()];
    wild += std::abs(expected[i] - target.fill) > 100 * (target.max - target.min + spread_of(target)) ? 1 : 0;
    worst = std::max(worst, error / spread_of(target));
  }
  return 10 * wild > sums.size() ? 0 : worst;  // A network that blew up magnifies any rounding; no column is at fault.
}

// Names the columns that float32 resolves worst, or none if it resolves them all well.
std::string coarsest_columns(const Schema& schema) {
  std::vector<std::pair<double, std::string>> ranked;
  for (const auto* columns : {&schema.features, &schema.targets}) {
    for (const Column& column : *columns) ranked.emplace_back(coarseness_of(column), column.name);
  }
  std::ranges::sort(ranked, std::greater());
  if (ranked.front().first < kLeastCoarseness) return "";
  const std::size_t count =
      std::ranges::count_if(ranked, [&](const auto& entry) { return entry.first >= ranked.front().first / 10; });
  std::string names;
  for (std::size_t i = 0; i < std::min(count, kMostNamedColumns); ++i) {
    names += fmt::format("{}\"{}\"", i > 0 ? ", " : "", ranked[i].second);
  }
  if (count > kMostNamedColumns) names += fmt::format(" and {} more", count - kMostNamedColumns);
  return (count == 1 ? "column " : "columns ") + names;
}

}  // namespace

Network fold_scaling(const Model& model, std::size_t member, bool raw_inputs) {
  Network network = model.members.at(member);
  std::vector<float>& weights = network.weights;
  const std::vector<Layer> layers = network.shape.layers();

  // w (x - offset) / scale + b  =  (w / scale) x + (b - (w / scale) offset)
  const Layer& first = layers.front();
  const std::vector<Scaling> inputs =
      raw_inputs ? model.schema.input_scalings() : std::vector<Scaling>(network.shape.inputs);
  for (Ramp& ramp : network.shape.ramps) {
    ramp.center = static_cast<float>(ramp.center * inputs[ramp.input].scale + inputs[ramp.input].offset);
    ramp.slope = static_cast<float>(ramp.slope / inputs[ramp.input].scale);
  }
  for (int unit = 0; unit < first.outputs; ++unit) {
    double bias = weights[first.bias_offset + unit];
    for (int i = 0; i < network.shape.inputs; ++i) {
      float& weight = weights[first.weight_offset + static_cast<std::size_t>(unit) * first.inputs + i];
      weight = static_cast<float>(weight / inputs[i].scale);
      bias -= weight * inputs[i].offset;  // Using the rounded weight cancels its rounding at the mean.
    }
    weights[first.bias_offset + unit] = static_cast<float>(bias);
  }

  // (w h + b) scale + offset
  const Layer& last = layers.back();
  for (int unit = 0; unit < last.outputs; ++unit) {
    const auto row =
        std::span(weights).subspan(last.weight_offset + static_cast<std::size_t>(unit) * last.inputs, last.inputs);
    const Scaling& target = model.schema.targets[unit].scaling.front();
    for (float& weight : row) weight = static_cast<float>(weight * target.scale);
    float& bias = weights[last.bias_offset + unit];
    bias = static_cast<float>(bias * target.scale + target.offset);
  }
  return network;
}

std::string float32_warning(const Model& model) {
  const std::string columns = coarsest_columns(model.schema);
  const double error = columns.empty() ? 0 : worst_probe_error(model);
  if (error <= kTolerance) return {};
  const std::string effect =
      std::isfinite(error)
          ? fmt::format("differ from `mlptrain predict` by up to about {:.2g} of the target's standard deviation",
                        kRealRowsFactor * error)
          : "overflow";
  return fmt::format(
      "float32 cannot resolve the raw values of {}, so an exported model's predictions {}; use `mlptrain predict`, or "
      "shift and scale such columns towards 0 before training",
      columns, effect);
}

std::vector<NamedTensor> tensors_of(const Shape& shape, std::span<const float> weights) {
  std::vector<NamedTensor> tensors;
  for (const Layer& layer : shape.layers()) {
    const std::string name = fmt::format("fc{}", tensors.size() / 2 + 1);
    tensors.push_back({name + ".weight",
                       {layer.outputs, layer.inputs},
                       weights.subspan(layer.weight_offset, layer.bias_offset - layer.weight_offset)});
    tensors.push_back({name + ".bias", {layer.outputs}, weights.subspan(layer.bias_offset, layer.outputs)});
  }
  return tensors;
}

}  // namespace mlptrain
