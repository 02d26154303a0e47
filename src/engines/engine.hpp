#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/member.hpp"

namespace mlptrain {

inline constexpr int kMaxChunkSteps = 4096;
inline constexpr int kMaxQueuedChunks = 2;

struct MemberProgress {
  Cursor cursor;                    // After the chunk.
  std::vector<EpochRecord> epochs;  // Those finished in the chunk; the last is number cursor.epoch, counting from 1.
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

  // Queues a chunk: `steps` (1 to kMaxChunkSteps) more for every member, each epoch being validated and closed as part
  // of its last step. At most kMaxQueuedChunks may be waiting for collect.
  virtual void submit(int steps) = 0;

  // Sleeps until the oldest queued chunk is done (or, on the CPU, does it).
  virtual ChunkReport collect() = 0;

  // Chunks shorter than this waste time.
  [[nodiscard]] virtual int min_chunk_steps() const { return 1; }

  // Both need an empty queue. Of a diverged member, only the cursor and the best weights mean anything.
  virtual MemberState state(std::size_t member) = 0;
  virtual void set_state(std::size_t member, const MemberState& state) = 0;
};

}  // namespace mlptrain
