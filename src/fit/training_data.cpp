#include "fit/training_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/setting.hpp"
#include "core/tasks.hpp"
#include "engines/gpu.hpp"
#include "engines/mixed_engine.hpp"
#include "features/bins.hpp"
#include "fit/preparation.hpp"
#include "mlptrain/error.hpp"
#include "model/row_model.hpp"
#include "table/memory.hpp"

namespace mlptrain {
namespace {

// Weights, their working copy, both moments, the best weights and a gradient; and on the host, a saved state.
constexpr double kBytesPerParameter = 6 * sizeof(float) + 4 * sizeof(double);
constexpr double kShareOfMemory = 0.25;

void require_room_for_copy(const char* what, const Dataset& data, int inputs) {
  const double bytes = static_cast<double>(data.rows) * inputs * sizeof(float);
  if (const double usable = usable_memory_bytes(); bytes > usable) refuse_size(what, bytes, usable);
}

}  // namespace

TrainingDevice::TrainingDevice(Device device, ComputeOptions options, const TrainingSet& set)
    : device_(std::move(device)), options_(std::move(options)), set_(set) {
  prepared({});
}

TrainingDevice::PreparedRows& TrainingDevice::prepared(const Preparation& preparation) {
  PreparedRows& own = prepared_[preparation];
  if (own.resident) return own;
  if (preparation != Preparation()) {
    if (!own.map) own.map = std::make_shared<InputMap>(fit_input_map(set_, preparation));
    require_room_for_copy("the ranked, whitened or paired copy of the data", set_.data, own.map->outputs());
    own.copy = own.map->apply(set_.data);
  }
  own.resident = make_resident(device_, dataset_of(own));
  return own;
}

void TrainingDevice::adopt_encoding(const Shape& shape) {
  PreparedRows& own = prepared_[shape.architecture().preparation];
  own.map = shape.input_map;
  own.ramps[shape.bins] = shape.ramps;
}

Shape TrainingDevice::shape(const Architecture& architecture) {
  const auto& [hidden, activation, bins, preparation, bounds] = architecture;
  PreparedRows& own = prepared(preparation);
  if (!own.ramps.contains(bins)) own.ramps[bins] = fit_ramps(dataset_of(own), set_.train, bins, set_.weights);
  Shape shape = {dataset_of(own).inputs, hidden, 0, activation, bins, own.ramps[bins], 0, {}, own.map, bounds};
  shape.set_outputs(set_.data.outputs, set_.schema.quantiles);
  if (std::ssize(shape.ramps) > kMaxRamps) {
    throw InputError(fmt::format("{} would add {} inputs, and the limit is {}; use fewer",
                                 setting("bins", std::to_string(bins)), shape.ramps.size(), kMaxRamps));
  }
  if (shape.outputs > kMaxOutputs) {
    throw InputError(fmt::format("{} would make {} outputs, and the limit is {}; use fewer", setting("quantiles"),
                                 shape.outputs, kMaxOutputs));
  }
  return shape;
}

const EngineChoice& TrainingDevice::choice_for(const Architecture& architecture) {
  const std::set<Architecture> key = {architecture};
  if (!choices_.contains(key))
    choices_[key] = choose_engine(options_, device_, shape(architecture),
                                  dataset_of(prepared(architecture.preparation)), is_standardized(set_.schema));
  return choices_[key];
}

const EngineChoice& TrainingDevice::choice(const std::vector<Architecture>& architectures) {
  const std::set<Architecture> distinct(architectures.begin(), architectures.end());
  const EngineChoice* fused = nullptr;
  std::set<std::string> notices;
  for (const Architecture& each : distinct) {
    const EngineChoice& own = choice_for(each);
    if (own.engine == EngineKind::kFused) fused = &own;
    if (own.notice.empty()) continue;
    notices.insert(
        own.engine == EngineKind::kFused
            ? own.notice
            : fmt::format("for {}, with precision {}, {}", shape(each).describe(), name_of(own.precision), own.notice));
  }
  if (fused == nullptr) return choice_for(architectures.front());
  EngineChoice& all = choices_[distinct] = *fused;
  all.notice = fmt::format("{}", fmt::join(notices, "; "));
  return all;
}

int TrainingDevice::bins_that_fit(Architecture architecture) {
  const auto fits = [&](const Shape& each) { return !device_.gpu || fused_obstacle(*device_.gpu, each).empty(); };
  if (fits(shape(architecture)) ||
      choice_for({architecture.hidden, architecture.activation, 0, architecture.preparation, architecture.bounds})
              .engine != EngineKind::kFused)
    return architecture.bins;
  // Fitting bins sorts every column, so the inner loop estimates their ramps, and the outer loop confirms the estimate.
  for (Shape smaller = shape(architecture); !fits(smaller); smaller = shape(architecture)) {
    for (; !fits(smaller); --architecture.bins)
      smaller.ramps.resize(smaller.ramps.size() * (architecture.bins - 1) / architecture.bins);
  }
  return architecture.bins;
}

int TrainingDevice::concurrent(const Architecture& architecture) {
  if (choice_for(architecture).engine == EngineKind::kReference) return 1;
  double bytes = usable_memory_bytes();
  if (const std::optional<Gpu>& gpu = device_.gpu) {
    const auto free_bytes = static_cast<double>(gpu->free_bytes.value_or(gpu->total_bytes));
    double data_bytes = 0;
    for (const auto& [preparation, own] : prepared_) {
      const Dataset& rows = dataset_of(own);
      data_bytes += static_cast<double>((rows.x.size() + rows.y.size() + rows.weights.size()) * sizeof(float));
    }
    bytes = std::min(bytes, free_bytes - kContextBytes - data_bytes);
  }
  const double member_bytes = kBytesPerParameter * static_cast<double>(shape(architecture).parameter_count());
  const int wanted = device_.gpu ? device_.gpu->multiprocessors : device_.threads;
  return static_cast<int>(std::clamp<double>(kShareOfMemory * bytes / member_bytes, 1, wanted));
}

Prediction TrainingDevice::predict(const Model& model, std::span<const RowIndex> rows) {
  if (model.schema.has_feedback()) return run_free(model, set_, rows);
  return combine_members(model, rows.size(), [&](std::size_t member) {
    const Network& network = model.members[member];
    return prepared(network.shape.architecture().preparation).resident->predict(network.shape, network.weights, rows);
  });
}

TrainingDevice::ResidentPath& TrainingDevice::linear_path(PreparedRows& inputs, const RowList& rows) {
  if (!inputs.paths.contains(rows)) {
    require_room_for_copy("the linear path's copy of the data", set_.data, dataset_of(inputs).inputs);
    LinearPath path = fit_linear_path(set_, dataset_of(inputs), rows);
    ResidentPath& own = inputs.paths[rows] = {std::move(path), nullptr};
    own.residuals = make_resident(device_, own.path.residuals);
  }
  return inputs.paths[rows];
}

Trainer TrainingDevice::make_trainer(std::vector<Member> members, int threads) {
  std::vector<EngineChoice> choices;
  std::vector<Shape> shapes;
  std::vector<ResidentData*> data;
  std::map<const Dataset*, std::unique_ptr<ResidentData>> own;  // A CPU engine borrows nothing but the dataset.
  for (Member& member : members) {
    choices.push_back(choice_for(member.architecture));
    shapes.push_back(shape(member.architecture));
    PreparedRows& inputs = prepared(member.architecture.preparation);
    data.push_back(inputs.resident.get());
    if (member.linear != Linear::kNone) {
      with_linear_units(shapes.back());  // A refusal must come before the training.
      const ResidentPath& resident = linear_path(inputs, member.linear_rows ? member.linear_rows : member.train_rows);
      member.path = &resident.path;
      data.back() = resident.residuals.get();
    }
    if (threads == 0 || device_.gpu) continue;
    const Dataset* rows = member.path != nullptr ? &member.path->residuals : &dataset_of(inputs);
    if (!own.contains(rows)) own[rows] = make_resident({std::nullopt, threads, ""}, *rows);
    data.back() = own[rows].get();
  }
  return {make_mixed_engine(data, choices, shapes, members), shapes, members};
}

TrainingData::TrainingData(const std::vector<Device>& chosen, const ComputeOptions& options,
                           const std::function<TrainingSet(int threads)>& load, Stopwatch started)
    : clock(started) {
  const int threads = chosen.front().threads;
  const bool overlap = chosen.front().gpu && threads > 1;
  const std::future<void> contexts = start_task(overlap, [&] {
    for (const Device& device : chosen) make_context(*device.gpu);
  });
  const Stopwatch loading;
  set = load(overlap ? threads - 1 : threads);
  seconds.load = loading.seconds();
  if (overlap) contexts.wait();
  for (const Device& device : chosen) devices.emplace_back(device, options, set);
  seconds.total = clock.seconds();
  seconds.setup = seconds.total - seconds.load;
}

TrainingData::TrainingData(TrainingTable table, const SplitOptions& split, const ComputeOptions& options,
                           const HistoryOptions& history)
    : TrainingData({choose_device(options)}, options, [&](int threads) {
        table.columns.threads = threads;
        return make_training_set(std::move(table), {.split = split, .history = history});
      }) {}

bool is_standardized(const Schema& schema) {
  const auto is_scaled = [](const Column& column) {
    return std::ranges::any_of(column.scaling, [](const Scaling& each) { return each.offset != 0 || each.scale != 1; });
  };
  return std::ranges::any_of(schema.features, is_scaled) || std::ranges::any_of(schema.targets, is_scaled);
}

std::vector<std::vector<std::size_t>> group_by_shape(std::span<const Hidden> shapes,
                                                     const std::function<std::int64_t(const Hidden&)>& most_items) {
  struct Filling {
    std::size_t group = 0;
    std::int64_t room = 0, capacity = 0;
  };
  std::map<Hidden, Filling> fillings;
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t item = 0; item < shapes.size(); ++item) {
    Filling& filling = fillings[shapes[item]];
    if (filling.capacity == 0) filling.capacity = std::max<std::int64_t>(1, most_items(shapes[item]));
    if (filling.room == 0) {
      filling.group = groups.size();
      filling.room = filling.capacity;
      groups.emplace_back();
    }
    groups[filling.group].push_back(item);
    --filling.room;
  }
  return groups;
}

std::string hidden_text(const Hidden& hidden) { return fmt::format("{}", fmt::join(hidden, "x")); }

}  // namespace mlptrain
