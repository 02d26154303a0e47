#include "features/other_columns.hpp"

#include <algorithm>
#include <set>

#include "table/column_builder.hpp"
#include "table/column_type.hpp"

namespace mlptrain {
namespace {

bool may_be_id(const TableSource& source, std::size_t column) {
  const TableColumn sample = text_column(source.names()[column], source.sample(column));
  const ColumnType type = type_of(sample);
  return type == ColumnType::kCategory || type == ColumnType::kFreeText ||
         (type == ColumnType::kNumber && all_whole(sample));
}

}  // namespace

OtherColumns::OtherColumns(const SplitOptions& split)
    : names_(split.compared.empty() ? split.together : split.compared),
      looks_for_ids_(split.kind == SplitKind::kAuto && split.together.empty()) {}

void OtherColumns::select(const TableSource& source, Selection& selection) {
  constexpr std::size_t kMostIds = 8, kColumnsToSearch = 64;
  const ColumnNames& names = source.names();
  const auto place_of = [&](const std::string& name) { return names.find({name}, "the split needs").front(); };
  if (!std::exchange(is_settled_, true) && (looks_for_ids_ || !names_.empty())) {
    std::set<std::size_t> taken(selection.columns.begin(), selection.columns.end());
    std::erase_if(names_, [&](const std::string& name) { return !names.has(name) || taken.contains(place_of(name)); });
    taken.insert(selection.keys.time.begin(), selection.keys.time.end());
    looks_for_ids_ &= !selection.keys.group && selection.only_group.empty();
    for (std::size_t i = 0, searched = 0; looks_for_ids_ && i < names.size() && names_.size() < kMostIds; ++i) {
      if (!taken.contains(i) && searched++ < kColumnsToSearch && may_be_id(source, i)) names_.push_back(names[i]);
    }
  }
  absent_.clear();
  for (std::size_t i = 0; i < names_.size(); ++i)
    names.has(names_[i]) ? selection.kept.push_back(place_of(names_[i])) : absent_.push_back(i);
}

void OtherColumns::complete(Table& table) const {
  for (const std::size_t place : absent_)
    table.kept.emplace(table.kept.begin() + static_cast<std::ptrdiff_t>(place))->resize(table.rows);
}

std::vector<TableColumn> OtherColumns::take(Table& joined, const std::vector<std::string>& na) const {
  const CellClassifier classifier(na);
  std::vector<TableColumn> columns(names_.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    ColumnBuilder builder(classifier);
    columns[i].name = names_[i];
    for (std::int64_t row = 0; row < joined.rows; ++row) builder.append(joined.kept[i][row], row + 1, columns[i]);
    builder.finish('.', columns[i]);
  }
  joined.kept.clear();
  return columns;
}

}  // namespace mlptrain
