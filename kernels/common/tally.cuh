// A member's book-keeping on the card. One thread calls these.
#pragma once

#include "common/views.hpp"
#include "ptx.cuh"

namespace mlptrain {

// `table` is null in blocks that only follow along with their own copy of the tally.
__device__ __forceinline__ void close_epoch(const Recipe& recipe, Tally& tally, double val_squared_error,
                                            const MemberTable* table, int member) {
  const std::uint64_t now = ptx::nanoseconds();
  if (recipe.val_rows > 0) tally.validation_ns += now - tally.validation_start_ns;
  const double seconds = 1e-9 * static_cast<double>(now - tally.origin_ns);
  const EpochRecord record = finish_epoch(recipe, tally.cursor, val_squared_error, seconds);
  if (tally.cursor.status == Status::kDiverged) return;
  if (table != nullptr) table->records[static_cast<std::size_t>(tally.recorded) * table->count + member] = record;
  ++tally.recorded;
}

// After an epoch's last step, either closes the epoch or leaves it waiting for its validation.
__device__ __forceinline__ void close_step(const Recipe& recipe, Tally& tally, double squared_error,
                                           const MemberTable* table, int member) {
  count_step(tally.cursor, squared_error);
  if (!epoch_is_trained(recipe, tally.cursor)) return;
  if (recipe.val_rows > 0) {
    tally.validation_start_ns = ptx::nanoseconds();
  } else {
    close_epoch(recipe, tally, 0, table, member);
  }
}

}  // namespace mlptrain
