#include "engines/gpu/gpu_engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace mlptrain {

GpuEngine::GpuEngine(const GpuData& data, Shape shape, const std::vector<Member>& members)
    : data_(data), shape_(std::move(shape)), members_(members), cursors_(members.size()) {
  for (const Member& member : members) plans_.push_back({make_recipe(member, shape_.outputs), nullptr, nullptr});
}

int GpuEngine::epochs_within(int steps) const {
  std::int64_t most = 0;
  for (const MemberPlan& plan : plans_) {
    most = std::max(most, std::min<std::int64_t>(plan.recipe.epochs, ceil_div(steps, plan.recipe.steps_per_epoch)));
  }
  return static_cast<int>(most);
}

void GpuEngine::start(MemoryPlan& plan, std::size_t slots) {
  const std::size_t count = members_.size();
  const std::size_t records = count * std::max(1, epochs_within(kMaxChunkSteps));
  const bool patient = std::ranges::any_of(plans_, [](const MemberPlan& p) { return p.recipe.patience > 0; });
  for (const Member& member : members_) {
    row_lists_[member.train_rows];
    row_lists_[member.val_rows];
  }
  for (auto& [rows, buffer] : row_lists_) plan.add(buffer, rows->size());
  plan.add(device_plans_, count);
  plan.add(chunk_states_, count);
  plan.add(records_, records);
  for (auto* buffer : {&weights_, &first_moment_, &second_moment_}) plan.add(*buffer, count * slots);
  plan.add(best_weights_, patient ? count * slots : 0);
  data_.allocate(plan, fmt::format("training {} of {} at this batch size",
                                   count == 1 ? "a network" : fmt::format("{} networks", count), shape_.describe()));
  table_ = {.count = static_cast<int>(count),
            .slots = slots,
            .plans = device_plans_.get(),
            .chunk_states = chunk_states_.get(),
            .records = records_.get(),
            .parameters = {weights_.get(), first_moment_.get(), second_moment_.get(), best_weights_.get()}};

  for (const auto& [rows, buffer] : row_lists_) to_device(buffer.get(), *rows, stream());
  for (std::size_t i = 0; i < count; ++i) {
    plans_[i].train_rows = row_lists_.at(members_[i].train_rows).get();
    plans_[i].val_rows = row_lists_.at(members_[i].val_rows).get();
    set_state(i, fresh_state(initial_weights(shape_, plans_[i].recipe.seed)));
  }
  to_device(device_plans_.get(), plans_, stream());
  for (Chunk& chunk : chunks_) {
    chunk = {make_event(), make_event(), make_pinned(count * sizeof(ChunkState)),
             make_pinned(records * sizeof(EpochRecord))};
  }
}

void GpuEngine::drain() const noexcept {
  if (cudaSetDevice(data_.gpu().index) == cudaSuccess) cudaStreamSynchronize(stream());
}

void GpuEngine::submit(int steps) {
  if (steps < 1 || steps > kMaxChunkSteps || submitted_ - collected_ == chunks_.size()) {
    throw std::logic_error("a chunk was too long, or one too many");
  }
  use_gpu(data_.gpu());
  const Chunk& chunk = chunks_.at(submitted_++ % chunks_.size());
  check_cuda(cudaEventRecord(chunk.started.get(), stream()), "training");
  launch_begin_chunk(table_, steps, stream());
  enqueue(steps);
  const auto fetch = [&](const PinnedMemory& to, const void* from, std::size_t bytes_each) {
    check_cuda(cudaMemcpyAsync(to.get(), from, table_.count * bytes_each, cudaMemcpyDeviceToHost, stream()),
               "training");
  };
  fetch(chunk.chunk_states, table_.chunk_states, sizeof(ChunkState));
  fetch(chunk.records, table_.records, epochs_within(steps) * sizeof(EpochRecord));
  check_cuda(cudaEventRecord(chunk.done.get(), stream()), "training");
}

ChunkReport GpuEngine::collect() {
  if (collected_ == submitted_) throw std::logic_error("no chunk is queued");
  use_gpu(data_.gpu());
  const Chunk& chunk = chunks_.at(collected_++ % chunks_.size());
  check_cuda(cudaEventSynchronize(chunk.done.get()), "training");
  float milliseconds = 0;
  check_cuda(cudaEventElapsedTime(&milliseconds, chunk.started.get(), chunk.done.get()), "training");

  ChunkReport report{.members = std::vector<MemberProgress>(table_.count), .seconds = 1e-3 * milliseconds};
  const auto* records = static_cast<const EpochRecord*>(chunk.records.get());
  for (int member = 0; member < table_.count; ++member) {
    const ChunkState& state = static_cast<const ChunkState*>(chunk.chunk_states.get())[member];
    MemberProgress& progress = report.members[member];
    progress.cursor = cursors_[member] = state.cursor;
    for (int i = 0; i < state.recorded; ++i) progress.epochs.push_back(records[i * table_.count + member]);
    const double validating = 1e-9 * static_cast<double>(state.validation_ns);
    report.validation_seconds =
        members_overlap() ? std::max(report.validation_seconds, validating) : report.validation_seconds + validating;
  }
  return report;
}

// Calls visit(place in the flat parameters, slot).
template <class Visit>
void GpuEngine::for_each_slot(Visit visit) const {
  std::size_t place = 0;
  int depth = 0;
  for (const Layer& layer : shape_.layers()) {
    for (int unit = 0; unit < layer.outputs; ++unit) {
      for (int input = 0; input < layer.inputs; ++input) visit(place++, weight_slot(depth, unit, input));
    }
    for (int unit = 0; unit < layer.outputs; ++unit) visit(place++, bias_slot(depth, unit));
    ++depth;
  }
}

void GpuEngine::put(float* to, const std::vector<double>& values) const {
  std::vector<float> slots(table_.slots);
  for_each_slot([&](std::size_t place, std::size_t slot) { slots[slot] = static_cast<float>(values.at(place)); });
  to_device(to, slots, stream());
}

std::vector<double> GpuEngine::take(const float* from) const {
  std::vector<float> slots(table_.slots);
  to_host(std::span(slots), from, stream());
  std::vector<double> values(shape_.parameter_count());
  for_each_slot([&](std::size_t place, std::size_t slot) { values[place] = slots[slot]; });
  return values;
}

MemberState GpuEngine::state(std::size_t member) {
  if (collected_ != submitted_) throw std::logic_error("state was read while chunks were queued");
  use_gpu(data_.gpu());
  const Parameters parameters = table_.parameters_of(static_cast<int>(member));
  MemberState state{
      cursors_.at(member), take(parameters.weights), take(parameters.first_moment), take(parameters.second_moment), {}};
  if (plans_[member].recipe.patience > 0 && state.cursor.best_epoch > 0) {
    state.best_weights = take(parameters.best_weights);
  }
  return state;
}

void GpuEngine::set_state(std::size_t member, const MemberState& state) {
  if (collected_ != submitted_) throw std::logic_error("state was set while chunks were queued");
  use_gpu(data_.gpu());
  const Recipe& recipe = plans_.at(member).recipe;
  const Parameters parameters = table_.parameters_of(static_cast<int>(member));
  put(parameters.weights, state.weights);
  put(parameters.first_moment, state.first_moment);
  put(parameters.second_moment, state.second_moment);
  if (recipe.patience > 0)
    put(parameters.best_weights, state.best_weights.empty() ? state.weights : state.best_weights);
  cursors_[member] = resumed(recipe, state.cursor);
  to_device(&table_.chunk_states[member].cursor, std::span(&cursors_[member], 1), stream());
  state_was_set(static_cast<int>(member), cursors_[member]);
}

}  // namespace mlptrain
