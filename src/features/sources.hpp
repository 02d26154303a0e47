// The tables that make up one body of data, such as the files of a folder.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "features/schema.hpp"
#include "table/source.hpp"

namespace mlptrain {

// What is known of a table before it is opened, and how its cells are to be read.
struct Expectation {
  std::vector<std::string> names;  // Its header should hold these.
  const Schema* model = nullptr;   // The model that it is read for, if any. It must outlive the call.
  std::vector<std::string> na = {};
  bool strict = false;
  bool keeps_totals = false;  // Prediction answers every row, even a last one that holds the sums of the others.
};

struct Sources {
  std::string name;                 // For messages: "a.csv and 2 more".
  std::vector<std::string> labels;  // One for each table. Where each table is a group, this is the group's name.
  std::function<std::unique_ptr<TableSource>(std::size_t index, const Expectation&)> open = {};
  bool can_be_read_twice = true;
  std::vector<std::size_t> folders = {};  // For each table of a file, the number of the path that named it.
};

// Gathers the notes of each table's source, and keeps those of many tables short.
class SourceNotes {
 public:
  void add(const TableSource& source);
  [[nodiscard]] DataNotes notes(const std::string& name) const;

 private:
  std::int64_t tables_ = 0, rows_ = 0;
  DataNotes all_;                     // As the sources gave them.
  std::vector<std::string> skipped_;  // Each table's facts, but for the first.
};

}  // namespace mlptrain
