// The one epoch loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/member.hpp"
#include "core/shape.hpp"
#include "engines/engine.hpp"

namespace mlptrain {

// A member and its progress.
struct MemberRecord {
  Member member;
  TrainingConstants constants;
  Cursor cursor;
  std::vector<EpochRecord> loss_curve;  // Every finished epoch, in the units of the Dataset.
  Shape shape = {};

  [[nodiscard]] bool running() const { return cursor.status == Status::kRunning; }
  [[nodiscard]] bool diverged() const { return cursor.status == Status::kDiverged; }
  [[nodiscard]] std::int64_t total_steps() const { return constants.epochs * constants.steps_per_epoch; }
};

// All that is needed to resume a member, on any engine.
struct SavedMember {
  MemberState state;  // Only the cursor is set before the first step.
  std::vector<EpochRecord> loss_curve;
};

// Gives the state of one member, counting from 0.
using StateSource = std::function<MemberState(std::size_t member)>;

// The share of their steps that the members have taken. One that has stopped counts as complete.
double share_done(std::span<const MemberRecord> members);

[[nodiscard]] bool all_finite(std::span<const double> values);

enum class Next { kGoOn, kPause };

// Trains members side by side. The host's work for an epoch is to append one record.
class Trainer {
 public:
  // `engine` was made for these members, which have these shapes.
  Trainer(std::unique_ptr<Engine> engine, std::span<const Shape> shapes, const std::vector<Member>& members);

  // Trains until no member is running or `after_chunk` asks for a pause; it is called about every 50 ms, and also for
  // the chunk that was already queued when it asked. Call run again to go on. After an exception, only records() is
  // valid.
  void run(const std::function<Next()>& after_chunk = {});

  [[nodiscard]] bool done() const;
  [[nodiscard]] std::span<const MemberRecord> records() const { return records_; }

  // The time that this trainer has spent in run, and the part of it that went on validation rows.
  [[nodiscard]] double seconds() const { return seconds_; }
  [[nodiscard]] double validation_seconds() const { return validation_seconds_; }

  // None of these may be called from `after_chunk`.
  MemberState state(std::size_t member);
  // The weights of a member that has ended: the best where it kept any, else the last, and none where its state is not
  // finite. If state() has been called since it ended, this fetches nothing from the engine.
  std::vector<float> take_weights(std::size_t member);
  void start_from(std::size_t member, std::span<const float> weights);
  // Throws InputError where the saved position does not fit this member's settings. The times of later epochs follow on
  // from those in the loss curve.
  void restore(std::size_t member, SavedMember saved);

  // Frees the engine's memory and threads. Afterwards only the const functions may be called.
  void release_engine() { engine_.reset(); }

 private:
  [[nodiscard]] std::int64_t steps_left() const;
  void add_report(const ChunkReport& report);
  void resize_chunks(int steps, double seconds);

  std::unique_ptr<Engine> engine_;
  std::vector<MemberRecord> records_;
  std::vector<double> earlier_seconds_;  // Each member's training time before it was restored.
  std::vector<std::vector<float>> final_weights_;
  int chunk_steps_;
  double seconds_ = 0, validation_seconds_ = 0;
};

}  // namespace mlptrain
