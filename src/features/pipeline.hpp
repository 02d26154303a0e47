// Runs a schema's transforms over the rows of tables, and keeps their state for each group.
#pragma once

#include "features/log_tracker.hpp"
#include "table/workers.hpp"

namespace mlptrain {

inline constexpr std::size_t kStripRows = 256;  // So many rows' inputs stay in cache from one transform to the next.

class Pipeline {
 public:
  // `schema` must outlive it. With `in_parts`, a table continues the groups of the one before.
  Pipeline(const Schema& schema, bool in_parts);

  // Both write inputs of `rows` into x, [rows, inputs]. The first runs the transforms that have no state, on at most
  // kStripRows, and threads may share it. The second runs the others, on all of the table's rows.
  void encode_present(const Strip& whole, std::span<const RowIndex> rows, float* x) const;
  void encode_past(const Strip& whole, LogTrack& track, std::span<const RowIndex> rows, float* x, Workers& workers);

  // The group's state of each transform that has one. Each is empty at the group's start.
  std::vector<std::vector<double>*> states(std::int32_t group);
  [[nodiscard]] std::ptrdiff_t state_lists() const { return std::ssize(past_); }

 private:
  struct Place {
    const Transform* transform;
    std::size_t first_input;
    std::vector<std::vector<double>> states = {};  // For each group.
  };

  std::size_t inputs_ = 0;
  bool in_parts_;
  std::vector<Place> present_, past_;
};

}  // namespace mlptrain
