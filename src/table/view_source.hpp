// The one way from typed columns to a Table: for C++ arrays, Python's frames, Parquet files and workbooks.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "mlptrain/mlptrain.hpp"
#include "table/source.hpp"

namespace mlptrain {

// Throws InputError for a table with no column, or with columns of different lengths.
std::size_t count_rows(const TableView& table, const std::string& name);

// Cells that `na` names are missing. The source keeps `owner` alive, for a view whose values belong to that.
// `skipped` is a sentence for the notes, on what a file held beside its table.
std::unique_ptr<TableSource> make_view_source(std::string name, TableView table, const std::vector<std::string>& na,
                                              std::shared_ptr<const void> owner = {}, std::string skipped = {});

}  // namespace mlptrain
