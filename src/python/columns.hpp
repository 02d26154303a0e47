// The library's view of the columns that python/mlptrain/_columns.py has decoded.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "mlptrain/mlptrain.hpp"

namespace mlptrain::python {

namespace nb = nanobind;

// It borrows the arrays, so the list of columns must outlive it.
class Columns {
 public:
  explicit Columns(nb::handle columns) {
    for (const nb::handle column : columns)
      view.push_back({nb::cast<std::string>(column.attr("name")), values_of(column)});
  }

  TableView view;

 private:
  template <class Value>
  static Strided<Value> strided(nb::handle array) {
    const auto values = nb::cast<nb::ndarray<const Value, nb::ndim<1>>>(array, /*convert=*/false);
    return {values.data(), values.shape(0), values.stride(0)};
  }

  // The array is contiguous.
  template <class Value>
  static std::span<const Value> span_of(nb::handle array) {
    const Strided<Value> values = strided<Value>(array);
    return {values.data, values.rows};
  }

  decltype(ColumnView::values) values_of(nb::handle column) {
    const auto kind = nb::cast<std::string>(column.attr("kind"));
    const nb::object values = column.attr("values");
    if (kind == "time")
      return Timestamps{span_of<double>(values), span_of<double>(column.attr("utc_offsets")),
                        nb::cast<std::string>(column.attr("zone"))};
    if (kind == "text" || kind == "levels") {
      return Categories{span_of<std::int32_t>(values),
                        labels_.emplace_back(nb::cast<std::vector<std::string>>(column.attr("labels"))),
                        kind == "levels"};
    }
    if (nb::cast<std::size_t>(values.attr("itemsize")) == sizeof(float)) return strided<float>(values);
    return strided<double>(values);
  }

  std::deque<std::vector<std::string>> labels_;
};

}  // namespace mlptrain::python
