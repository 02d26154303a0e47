#include "features/stored_codes.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "table/missing_codes.hpp"

namespace mlptrain {

std::vector<double> codes_of(const Schema& schema, const Column& column) {
  std::vector<double> codes = numbers_among(schema.na);
  codes.insert(codes.end(), column.codes.begin(), column.codes.end());
  return codes;
}

std::vector<double> with_float_forms(std::vector<double> codes) {
  for (std::size_t i = codes.size(); i-- > 0;) {
    if (std::abs(codes[i]) < FLT_MAX && static_cast<float>(codes[i]) != codes[i])
      codes.push_back(static_cast<float>(codes[i]));
  }
  return codes;
}

double overload_limit(const Schema& schema, const Column& column) {
  const bool is_small = std::max(-column.min, column.max) < std::sqrt(kLeastOverload);
  return is_small && !schema.keys.earlier_rules && column.kind != ColumnKind::kCategory ? kLeastOverload : HUGE_VAL;
}

void blank_model_codes(Table& table, const Schema& schema, CodeSearch search, const std::vector<double>& real) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const bool is_target = i >= schema.features.size();
    const Column& column = is_target ? schema.targets[i - schema.features.size()] : schema.features[i];
    if (column.kind == ColumnKind::kCategory) continue;
    const bool searches = search == CodeSearch::kEverywhere || (search == CodeSearch::kInTargets && is_target);
    const auto [low, high] = remembered_range(column);
    const double limit = overload_limit(schema, column);
    blank_codes(table.columns[i], [&, least = low, most = high](double value) {
      const auto is_value = [&](double code) { return is_same_code(code, value); };
      const bool is_code = std::abs(value) >= limit || std::ranges::any_of(column.codes, is_value) ||
                           (searches && (value < least || value > most) && looks_like_code(value));
      return is_code && std::ranges::none_of(real, is_value) && std::ranges::none_of(schema.not_na, is_value);
    });
  }
}

}  // namespace mlptrain
