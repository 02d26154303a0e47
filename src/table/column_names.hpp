#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mlptrain {

// As normalized(), but also drops a leading comment mark, and gives every spelling of a number the same text.
std::string normalized_name(std::string_view name);

// Whether the name matches once both are normalized, with each '*' in `pattern` standing for any text.
bool matches_pattern(std::string_view name, std::string_view pattern);

// A file's columns, each under a name of its own: the third is "column3" if it has none, and two called "temp" are
// "temp (1)" and "temp (2)".
class ColumnNames {
 public:
  // `file` and `layout` are for messages.
  ColumnNames(const std::vector<std::string>& header, std::string file, std::string layout);

  [[nodiscard]] std::size_t size() const { return names_.size(); }
  const std::string& operator[](std::size_t column) const { return names_[column]; }

  // Finds each name's column: the one spelled exactly so, or else the only one that is equal once normalized. Throws
  // InputError, naming every column that is absent; `wanted_by` ends the phrase "no column "x", which ...".
  [[nodiscard]] std::vector<std::size_t> find(const std::vector<std::string>& names, std::string_view wanted_by) const;

  [[nodiscard]] bool has(std::string_view name) const { return by_normalized_name_.contains(normalized_name(name)); }

  // As find, but a name that no column has may be a pattern with '*'. Patterns pass over the columns in `except`.
  [[nodiscard]] std::vector<std::size_t> find_patterns(const std::vector<std::string>& names,
                                                       std::string_view wanted_by,
                                                       const std::vector<std::size_t>& except = {}) const;

 private:
  std::vector<std::string> names_;
  std::multimap<std::string, std::size_t> by_normalized_name_;
  std::string file_, layout_;
};

}  // namespace mlptrain
