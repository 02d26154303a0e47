#include "table/column_names.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "core/setting.hpp"
#include "mlptrain/error.hpp"
#include "table/number.hpp"
#include "table/words.hpp"

namespace mlptrain {

std::string normalized_name(std::string_view name) {
  if (name.starts_with('#')) name.remove_prefix(1);
  const std::optional<double> number = parse_number(trim(name), '.');
  return number ? fmt::format("{}", *number) : normalized(name);
}

bool matches_pattern(std::string_view name, std::string_view pattern) {
  std::string glob;
  for (const char c : normalized(pattern)) glob += c == '*' ? std::string("*") : std::string{'\\', c};
  return fnmatch(glob.c_str(), normalized(name).c_str(), 0) == 0;
}

ColumnNames::ColumnNames(const std::vector<std::string>& header, std::string file, std::string layout)
    : names_(header), file_(std::move(file)), layout_(std::move(layout)) {
  std::map<std::string, int> uses, numbers;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    std::ranges::replace_if(names_[i], [](char c) { return c == '\n' || c == '\0'; }, ' ');
    if (names_[i].empty()) names_[i] = fmt::format("column{}", i + 1);
    ++uses[names_[i]];
  }
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const std::string name = names_[i];
    if (uses[name] > 1) {
      while (uses.contains(names_[i])) names_[i] = fmt::format("{} ({})", name, ++numbers[name]);
      by_normalized_name_.emplace(normalized_name(name), i);
    }
    by_normalized_name_.emplace(normalized_name(names_[i]), i);
  }
}

std::vector<std::size_t> ColumnNames::find(const std::vector<std::string>& names, std::string_view wanted_by) const {
  std::vector<std::size_t> columns;
  std::vector<std::string> absent;
  std::set<std::size_t> taken;
  for (const std::string& name : names) {
    const auto [begin, end] = by_normalized_name_.equal_range(normalized_name(name));
    auto match = std::find_if(begin, end, [&](const auto& entry) { return names_[entry.second] == trim(name); });
    if (match == end && std::distance(begin, end) > 1) {
      throw InputError(fmt::format("{}: {}, which {}, could be column {} or {}", file_, quote(name), wanted_by,
                                   quote(names_[begin->second]), quote(names_[std::next(begin)->second])));
    }
    if (match == end) match = begin;
    if (match == end) {
      absent.push_back(quote(name));
    } else if (taken.insert(match->second).second) {
      columns.push_back(match->second);
    } else {
      throw InputError(fmt::format("{}: column {} stands for two columns that {}", file_, quote(name), wanted_by));
    }
  }
  if (absent.empty()) return columns;
  std::vector<std::string> present;
  present.reserve(names_.size());
  for (const std::string& name : names_) present.push_back(quote(name));
  throw InputError(
      fmt::format("{} has no column {}, which {}. Read as {}, it has {}. If those are not its names, give them with {}",
                  file_, listed(absent), wanted_by, layout_, listed(present), setting("names")));
}

std::vector<std::size_t> ColumnNames::find_patterns(const std::vector<std::string>& names, std::string_view wanted_by,
                                                    const std::vector<std::size_t>& except) const {
  std::vector<std::vector<std::size_t>> matches(names.size());
  std::vector<std::string> plain;  // Also holds the patterns that match nothing, so that find reports them.
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool pattern =
        names[i].find('*') != std::string::npos && !by_normalized_name_.contains(normalized_name(names[i]));
    for (std::size_t column = 0; pattern && column < size(); ++column) {
      if (matches_pattern(names_[column], names[i]) && std::ranges::count(except, column) == 0) {
        matches[i].push_back(column);
      }
    }
    if (matches[i].empty()) plain.push_back(names[i]);
  }
  const std::vector<std::size_t> found = find(plain, wanted_by);
  std::set<std::size_t> taken(found.begin(), found.end());
  std::vector<std::size_t> columns;
  for (auto next = found.begin(); const std::vector<std::size_t>& match : matches) {
    if (match.empty()) columns.push_back(*next++);
    std::ranges::copy_if(match, std::back_inserter(columns),
                         [&](std::size_t each) { return taken.insert(each).second; });
  }
  return columns;
}

}  // namespace mlptrain
