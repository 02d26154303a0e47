// Runs a schema's transforms over the rows of tables, and keeps their state for each group.
#pragma once

#include "features/transform.hpp"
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
  void encode_past(const Strip& whole, std::span<const RowIndex> rows, float* x, Workers& workers);

  void restart(std::int32_t group);  // Forgets the group's past.

 private:
  struct Place {
    const Transform* transform;
    std::size_t first_input, first_state;
  };
  // Neighbouring transforms. One thread takes them all, so that threads seldom write to the same cache line.
  struct Block {
    std::vector<Place> places;
    std::size_t state_size = 0;
    std::vector<std::vector<double>> states;  // For each group.

    void encode(const Strip& whole, std::span<const StripRow> rows) const;
  };

  std::size_t inputs_ = 0;
  bool in_parts_;
  Block present_;
  std::vector<Block> past_;
};

}  // namespace mlptrain
