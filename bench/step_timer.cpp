// Times the steps of one engine for bench/run, and prints one JSON object. Its arguments are pairs, --NAME VALUE, with
// the names and defaults of Arguments. Without --data it only says which device it would use.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <numeric>
#include <string>

#include "engines/backend.hpp"
#include "engines/cpu/simd.hpp"
#include "engines/reference/problem.hpp"
#include "mlptrain/error.hpp"

#ifdef MLPTRAIN_BENCH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace mlptrain {
namespace {

class Arguments {
 public:
  Arguments(int argc, char** argv) {
    for (int i = 1; i < argc; i += 2) {
      if (!values_.contains(argv[i]) || i + 1 == argc) throw InputError(fmt::format("bad argument {}", argv[i]));
      values_[argv[i]] = argv[i + 1];
    }
  }

  [[nodiscard]] const std::string& text(const std::string& name) const { return values_.at(name); }
  [[nodiscard]] int number(const std::string& name) const { return std::stoi(text(name)); }

 private:
  std::map<std::string, std::string> values_ = {
      {"--data", ""},  // Raw fp32 rows, each of the inputs and then the target.
      {"--init", ""},  // Raw fp32 parameters for every member to start from.
      {"--rows", "40000"},
      {"--inputs", "30"},
      {"--width", "128"},
      {"--depth", "2"},
      {"--bins", "0"},  // Each input gets this many bins of equal width.
      {"--batch", "4000"},
      {"--lr", "0.001"},
      {"--members", "1"},
      {"--val-rows", "0"},
      {"--steps", "100"},  // Taken before the loss is read and the timing begins.
      {"--samples", "5"},
      {"--seconds", "0.2"},  // How long each sample takes, roughly.
      {"--device", "auto"},
      {"--engine", "auto"},
      {"--precision", "auto"},
      {"--threads", "1"},
      {"--check", "1"},  // 0 takes the fused engine unchecked, so that a simulator counts only the steps.
      {"--rows-per-block", std::to_string(FusedTuning{}.rows_per_block)},
      {"--packets-per-block", std::to_string(FusedTuning{}.packets_per_block)},
      {"--persistent", std::to_string(FusedTuning{}.persistent)},
      {"--wgmma", std::to_string(FusedTuning{}.wgmma)},
      {"--poll-one-first", std::to_string(FusedTuning{}.poll_one_first)},
      {"--two-layer-form", std::to_string(FusedTuning{}.two_layer_form)},
      {"--deep-slabs", std::to_string(FusedTuning{}.deep_slabs)},
      {"--max-polls", std::to_string(FusedTuning{}.max_polls)}};
};

void read_floats(std::ifstream& file, float* values, std::size_t count) {
  if (!file.read(reinterpret_cast<char*>(values), static_cast<std::streamsize>(count * sizeof(float)))) {
    throw InputError("the file of --data or --init is missing or too short");
  }
}

Dataset read_dataset(const Arguments& arguments) {
  Dataset data = {arguments.number("--rows"), arguments.number("--inputs"), 1, {}, {}};
  data.x.resize(data.rows * data.inputs);
  data.y.resize(data.rows);
  std::ifstream file(arguments.text("--data"), std::ios::binary);
  for (std::int64_t row = 0; row < data.rows; ++row) {
    read_floats(file, &data.x[row * data.inputs], data.inputs);
    read_floats(file, &data.y[row], 1);
  }
  return data;
}

Shape make_shape(const Arguments& arguments) {
  Shape shape = {arguments.number("--inputs"), Hidden(arguments.number("--depth"), arguments.number("--width")), 1,
                 Activation::kRelu, arguments.number("--bins")};
  for (int input = 0; input < shape.inputs; ++input) add_even_ramps(shape, input, shape.bins);
  return shape;
}

RowList first_rows(int count) {
  std::vector<RowIndex> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return make_row_list(rows);
}

std::vector<Member> make_members(const Arguments& arguments) {
  const Member member = {{.epochs = 1'000'000'000,
                          .batch_size = arguments.number("--batch"),
                          .learning_rate = std::stod(arguments.text("--lr"))},
                         first_rows(arguments.number("--rows")),
                         first_rows(arguments.number("--val-rows"))};
  std::vector<Member> members(arguments.number("--members"), member);
  for (std::size_t i = 0; i < members.size(); ++i) members[i].settings.seed = i;
  return members;
}

void start_from(const std::string& path, const Shape& shape, std::size_t members, Engine& engine) {
  std::vector<float> weights(shape.parameter_count());
  std::ifstream file(path, std::ios::binary);
  read_floats(file, weights.data(), weights.size());
  for (std::size_t member = 0; member < members; ++member) engine.set_state(member, fresh_state(weights));
}

// Makes the card's context, if there is none yet.
double gpu_bytes_in_use([[maybe_unused]] const Device& device) {
  std::size_t free = 0;
  std::size_t total = 0;
#ifdef MLPTRAIN_BENCH_CUDA
  if (device.gpu && (cudaSetDevice(device.gpu->index) != cudaSuccess || cudaMemGetInfo(&free, &total) != cudaSuccess)) {
    throw DeviceError("cannot read the card's free memory");
  }
#endif
  return static_cast<double>(total - free);
}

// The last of the chunks that these steps took.
struct LastChunk {
  ChunkReport report;
  int steps = 0;
};

LastChunk take_steps(Engine& engine, int steps) {
  LastChunk last;
  for (int left = steps; left > 0; left -= last.steps) {
    last.steps = std::min(left, kMaxChunkSteps);
    engine.submit(last.steps);
    last.report = engine.collect();
    for (const MemberProgress& member : last.report.members) {
      if (member.cursor.status != Status::kRunning) throw DivergedError("training diverged");
    }
  }
  return last;
}

// The members' mean loss over the last epoch, or as much of it as has been trained.
double training_loss(const ChunkReport& report, int batch_rows) {
  double sum = 0;
  for (const auto& [cursor, epochs] : report.members) {
    sum += cursor.batch > 0 ? cursor.squared_error / cursor.batch / batch_rows : epochs.back().train_loss;
  }
  return sum / static_cast<double>(report.members.size());
}

// Returns the fields of the JSON object.
std::string time_engine(const Arguments& arguments, const ComputeOptions& options, const Device& device) {
  const Dataset data = read_dataset(arguments);
  const Shape shape = make_shape(arguments);
  const std::vector<Member> members = make_members(arguments);
  const double context_bytes = gpu_bytes_in_use(device);
  const auto before_choice = std::chrono::steady_clock::now();
  EngineChoice choice = arguments.number("--check") != 0 ? choose_engine(options, device, shape, data, true)
                                                         : EngineChoice{EngineKind::kFused, Precision::kMixed};
  const std::chrono::duration<double, std::milli> choosing = std::chrono::steady_clock::now() - before_choice;
  choice.tuning = {.rows_per_block = arguments.number("--rows-per-block"),
                   .packets_per_block = arguments.number("--packets-per-block"),
                   .persistent = arguments.number("--persistent") != 0,
                   .wgmma = arguments.number("--wgmma") != 0,
                   .poll_one_first = arguments.number("--poll-one-first") != 0,
                   .two_layer_form = arguments.number("--two-layer-form") != 0,
                   .deep_slabs = arguments.number("--deep-slabs"),
                   .max_polls = static_cast<std::uint32_t>(arguments.number("--max-polls"))};

  const auto resident = make_resident(device, data);
  const auto engine = resident->make_engine(choice, shape, members);
  if (!arguments.text("--init").empty()) start_from(arguments.text("--init"), shape, members.size(), *engine);
  LastChunk chunk = take_steps(*engine, arguments.number("--steps"));
  const double loss = training_loss(chunk.report, arguments.number("--batch"));

  std::vector<double> step_us;
  std::vector<double> validation_us;
  // Whole epochs, where each has validation rows to pay for.
  const int unit = members[0].val_rows->empty() ? 1 : make_constants(members[0], 1).steps_per_epoch;
  for (int sample = 0; sample < arguments.number("--samples"); ++sample) {
    const double fitting = std::stod(arguments.text("--seconds")) * chunk.steps / chunk.report.seconds;
    const auto steps = static_cast<int>(std::clamp<double>(fitting, engine->min_chunk_steps(), kMaxChunkSteps));
    chunk = take_steps(*engine, std::max(steps / unit, 1) * unit);
    step_us.push_back(1e6 * (chunk.report.seconds - chunk.report.validation_seconds) / chunk.steps);
    validation_us.push_back(1e6 * chunk.report.validation_seconds * unit / chunk.steps);
  }

  std::string fields = fmt::format(R"("engine": "{}", "precision": "{}", "loss": {}, "us_per_step": [{:.6g}])",
                                   name_of(choice.engine), name_of(choice.precision), loss, fmt::join(step_us, ", "));
  if (!members[0].val_rows->empty()) {
    fields += fmt::format(R"(, "us_per_validation": [{:.6g}])", fmt::join(validation_us, ", "));
  }
  if (device.gpu) {
    fields += fmt::format(R"(, "gpu_bytes": {}, "ms_to_choose": {:.4g})", gpu_bytes_in_use(device) - context_bytes,
                          choosing.count());
  }
  return fields;
}

std::string describe(const Device& device) {
  return fmt::format(R"("device": "{}", "gpu": "{}", "simd": "{}")", device.id(), device.gpu ? device.gpu->name : "",
                     cpu::runnable_kernels().front()->name);
}

}  // namespace
}  // namespace mlptrain

int main(int argc, char** argv) {
  using namespace mlptrain;
  try {
    const Arguments arguments(argc, argv);
    const ComputeOptions options = {arguments.text("--device"), parse_engine(arguments.text("--engine")),
                                    parse_precision(arguments.text("--precision")), arguments.number("--threads")};
    const Device device = choose_device(options);
    fmt::print("{{{}}}\n",
               arguments.text("--data").empty() ? describe(device) : time_engine(arguments, options, device));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "step_timer: %s\n", error.what());
    return 1;
  }
}
