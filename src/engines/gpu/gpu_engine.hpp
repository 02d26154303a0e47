#pragma once

#include <array>
#include <map>

#include "engines/gpu/gpu_data.hpp"

namespace mlptrain {

// What the GPU engines share: the members' state on the card, and the queue of chunks. An engine adds its order of
// parameters and the work of a chunk. Between chunks only chunk states and epoch records cross the bus.
class GpuEngine : public Engine {
 public:
  void submit(int steps) final;
  ChunkReport collect() final;
  MemberState state(std::size_t member) final;
  void set_state(std::size_t member, const MemberState& state) final;

 protected:
  GpuEngine(const GpuData& data, Shape shape, const std::vector<Member>& members);

  // The constructor of an engine calls this once, with its own buffers in `plan`; it adds the shared ones, allocates
  // all, and gives every member its initial state.
  void start(MemoryPlan& plan, std::size_t slots);

  // Queued work may still use an engine's buffers and graphs, so its destructor calls this.
  void drain() const noexcept;

  [[nodiscard]] virtual std::size_t weight_slot(int layer, int unit, int input) const = 0;
  [[nodiscard]] virtual std::size_t bias_slot(int layer, int unit) const = 0;
  virtual void state_was_set(int /*member*/, const Cursor& /*cursor*/) {}
  virtual void enqueue(int steps) = 0;
  virtual void explain_failure() const {}  // After the card has failed: throws, if it knows more than CUDA said.
  // The members train in groups of this size, one group after another.
  [[nodiscard]] virtual int members_at_once() const { return table_.count; }

  [[nodiscard]] const GpuData& data() const { return data_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const std::vector<MemberPlan>& plans() const { return plans_; }
  [[nodiscard]] const MemberTable& table() const { return table_; }

  // Whether the member was running after the last collected chunk. The card may be further on.
  [[nodiscard]] bool is_running(int member) const { return cursors_[member].status == Status::kRunning; }

  // The most epochs that any member can finish in so many steps.
  [[nodiscard]] int epochs_within(int steps) const;

 private:
  struct Chunk {
    Event started, done;
    PinnedMemory chunk_states, records;
  };

  void map_slots();
  void submit_chunk(const Chunk& chunk, int steps);
  [[nodiscard]] double wait_for(const Chunk& chunk) const;

  const GpuData& data_;
  Stream stream_ = make_stream();  // Engines that are given chunks together run at the same time.
  Shape shape_;
  std::vector<Member> members_;
  std::vector<MemberPlan> plans_;
  std::vector<Cursor> cursors_;
  std::vector<std::uint32_t> slot_of_;  // Each parameter's slot, in the order of Shape::layers.

  std::map<RowList, DeviceBuffer<RowIndex>> row_lists_;
  DeviceBuffer<MemberPlan> device_plans_;
  DeviceBuffer<ChunkState> chunk_states_;
  DeviceBuffer<EpochRecord> records_;
  DeviceBuffer<float> parameters_;
  MemberTable table_{};

  std::array<Chunk, kMaxQueuedChunks> chunks_;
  std::size_t submitted_ = 0, collected_ = 0;
};

}  // namespace mlptrain
