// Checks of logs: a session's name among the features, and sampling that lags would misread.
#pragma once

#include "features/schema.hpp"
#include "table/notes.hpp"

namespace mlptrain {

void warn_of_sessions(std::span<const TableColumn> features, DataNotes& notes);

void warn_of_shared_groups(const std::vector<std::string>& trained, const std::vector<std::string>& held_out,
                           const std::string& source, DataNotes& notes);

// How a table's rows are spaced in time, within their groups.
struct Sampling {
  Sampling(const Table& table, TimeKind kind);

  [[nodiscard]] bool differs_from(double interval) const;  // Whether most steps are far from it, and there are several.
  [[nodiscard]] bool is_even() const;  // Whether nine steps of ten are about the median, or there is no time.
  // The length, in median steps, that a twentieth of the steps reach. It is 0 unless that is a short gap.
  [[nodiscard]] double common_gap() const;

  std::vector<double> steps;
  double median = 0;
};

// Lags count rows, so they mean something else at another rate. Throws InputError where the schema has lags, and most
// of the table's steps are far from its own.
void require_even_steps(const Schema& schema, const Table& table, const Sampling& sampling);

// For a table that lacks the model's group column. Throws InputError where its rows come so much faster than a training
// group's that they may be several machines' rows, whose histories would be mixed.
void require_one_machine(const KeyColumns& keys, const Table& table);

}  // namespace mlptrain
