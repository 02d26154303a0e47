#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/member.hpp"

namespace mlptrain {

inline constexpr int kMaxChunkSteps = 4096;
inline constexpr int kMaxQueuedChunks = 2;

struct MemberProgress {
  Cursor cursor;                    // The member's position after the chunk.
  std::vector<EpochRecord> epochs;  // The epochs that ended in the chunk; the last is number cursor.epoch, from 1.
};

struct ChunkReport {
  std::vector<MemberProgress> members;
  double seconds = 0;             // What the chunk took, by the device's clock.
  double validation_seconds = 0;  // The part of that spent on validation rows.
};

// Trains a list of members. Each starts from fresh_state(initial_weights(its shape, its seed)), and no longer
// changes once its status has left kRunning. How the steps are cut into chunks never changes a result.
class Engine {
 public:
  virtual ~Engine() = default;

  // Queues a chunk of `steps` (1 to kMaxChunkSteps) further steps for every member. An epoch is validated and closed as
  // part of its last step. At most kMaxQueuedChunks may be waiting for collect.
  virtual void submit(int steps) = 0;

  // Waits for the oldest queued chunk and returns its report. A CPU engine computes the chunk in this call.
  virtual ChunkReport collect() = 0;

  // The fewest steps for which a chunk is worth its overhead.
  [[nodiscard]] virtual int min_chunk_steps() const { return 1; }

  // state and set_state need an empty queue. A diverged member's state has only a valid cursor and best weights.
  virtual MemberState state(std::size_t member) = 0;
  virtual void set_state(std::size_t member, const MemberState& state) = 0;
};

}  // namespace mlptrain
