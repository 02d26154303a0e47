// What a kind of input must say of itself. Each kind is a file in transforms/, and has a place in the list below.
#pragma once

#include <cmath>
#include <limits>
#include <unordered_map>

#include "features/history.hpp"

namespace mlptrain {

struct Graph;

// A column's levels by their text. Making it takes time in proportion to them, so it serves many tables.
struct LevelIndex {
  LevelIndex(const Column& column, bool exact_levels);

  std::unordered_map<std::string, int> as_spelled, as_normalized;
  std::map<double, int> of_number;
  bool is_exact;
  int of_missing;  // The level of a missing cell, or LevelFinder::kMissing.
};

// Finds which of a model's levels each cell of a table's column is.
class LevelFinder {
 public:
  static constexpr int kUnseen = -1, kMissing = -2;

  LevelFinder(const TableColumn& source, const LevelIndex& index);  // `index` must outlive it.
  int operator()(double cell) const;                                // The level's index, kUnseen or kMissing.

 private:
  const LevelIndex* index_;
  std::vector<int> level_of_word_;
};

// Adds the ONNX nodes that look a column's level up in a table, which has a row for each and a last for any other text.
std::string add_level_lookup(const Schema& schema, const Column& column, const std::vector<float>& table, Graph& graph);

bool knows_dates(const Transform& calendar);  // As opposed to only the time of day.

inline bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

struct StripRow {
  RowIndex index;
  std::int32_t group;
  float steps;    // The time since the group's last row, in usual steps.
  float* inputs;  // Null for a row that is only part of the past.
};

// Some rows for one transform to encode. If it has a state, each group's rows come in time order.
struct Strip {
  const Schema& schema;
  const Table& table;
  std::span<const LevelFinder> levels;  // For each of the table's columns.
  std::span<const StripRow> rows = {};
  std::span<std::vector<bool>> overdue = {};  // See LogTrack.
  // The rest is the current transform's.
  std::size_t source = 0, first_input = 0;
  std::span<std::vector<double>> states = {};  // For each group. One that is empty stands at the group's start.
  std::size_t state_size = 0;

  // For a state of a fixed size, which is all NaN at the start.
  [[nodiscard]] double* state(const StripRow& row) const {
    std::vector<double>& own = states[row.group];
    if (own.size() != state_size) own.assign(state_size, NAN);
    return own.data();
  }

  // Sets one of the transform's inputs to `scaled`. Throws InputError, quoting `value`, if a float cannot hold it.
  void put(const StripRow& row, std::size_t input, double value, double scaled) const {
    if (row.inputs == nullptr) return;
    if (!fits_float(scaled)) refuse_value(table, schema.column(source).name, row.index, value);
    row.inputs[first_input + input] = static_cast<float>(scaled);
  }
};

// A model's file holds a transform's parameters under `key`, beside its feature's name or, if it reads the time, at the
// top. They are a list of numbers or, where `switches` names each, an object of booleans.
struct StoredForm {
  const char* key = nullptr;  // Null for a kind that follows from the column itself.
  bool reads_time = false;
  std::vector<const char*> switches = {};
  bool reads_target = false;  // The parameters then stand beside a target's name.
};

struct InputText {
  std::string name;
  std::string definition = {};  // Only for an input that the caller of a .pt or ONNX file must make.
};

// A kind holds no data: what was fitted is in each Transform.
class TransformKind {
 public:
  // A kind that follows from a column alone picks its inputs from the column's `scaling`. Any other adds its transforms
  // to the schema in `fit`, and says in `describe` what they are: "lags 1, 2".
  [[nodiscard]] virtual std::span<const Scaling> own_inputs(const Column&) const { return {}; }
  [[nodiscard]] virtual std::vector<double> own_parameters(const Column&) const { return {}; }
  virtual void fit(Schema&, const Fitting&) const {}
  [[nodiscard]] virtual std::string describe(const Transform&) const { return ""; }

  [[nodiscard]] virtual StoredForm stored_form() const { return {}; }
  // How many inputs the stored parameters make. Throws InputError for those of a damaged file.
  [[nodiscard]] virtual std::size_t count_inputs(const Schema&, const Transform&) const { return 1; }

  [[nodiscard]] virtual InputText input(const Schema&, const Transform&, std::size_t index) const = 0;
  [[nodiscard]] virtual std::size_t state_size(const Transform&) const {
    return 0;
  }  // The most numbers for each group.
  virtual void encode(const Transform&, const Strip&) const = 0;

  // C statements that set `y` to input `k` of its `inputs`, unscaled; NAN stands for the column's fill. They may use
  // `parameters`, the state `past`, the cell as given (`in[source]`), its `value` (or NAN) and `level` (or -1), the
  // value that history may keep (`remembered`), and the `steps` since the last row. The header has code of its own for
  // a target's past.
  [[nodiscard]] virtual std::string c_code() const { return ""; }
  // Adds the ONNX nodes that give the scaled inputs, [batch, inputs]. Without any, the graph's caller makes the inputs.
  virtual std::string add_nodes(const Schema&, const Transform&, Graph&) const { return ""; }
};

// The list of kinds, in the order in which they are fitted and in which a column's inputs follow each other.
extern const TransformKind &kNumbers, &kOneHot, &kLevelMeans, &kCalendar, &kAverages, &kLags, &kMeasured, &kFeedback;
inline std::vector<const TransformKind*>& transform_kinds() {
  static std::vector kinds = {&kNumbers,  &kOneHot, &kLevelMeans, &kCalendar,
                              &kAverages, &kLags,   &kMeasured,   &kFeedback};
  return kinds;
}

}  // namespace mlptrain
