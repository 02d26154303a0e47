// Reading a trained model's rows one at a time, as they arrive.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "csv/read_options.hpp"
#include "csv/record_reader.hpp"
#include "features/model_reader.hpp"

namespace mlptrain {

// It cannot look ahead, so it guesses nothing: a line is a row in the layout of the training file, or of the latest
// header.
class LiveReader {
 public:
  // `schema` must outlive it. Everything throws InputError, but never for a row.
  LiveReader(const std::vector<std::string>& paths, const ReadOptions& read, const Schema& schema,
             const ModelReadOptions& options);

  enum class Event { kHeader, kRow, kBadRow, kEnd };

  // Gives a row to `answer`, as a table of the schema's features. A row is bad if it cannot be read, or if `answer`
  // throws InputError for it.
  Event next(const std::function<void(Table&)>& answer);

  [[nodiscard]] const Table& row() const { return table_; }  // Of a bad row, only the kept cells are there.
  // It is called where the second row shows that the first was cut, and so was misread.
  std::function<void()> on_misread_row = [] {};

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] const std::string& fault() const { return fault_; }  // Why the latest bad row is one.
  [[nodiscard]] const KeyColumns& keys() const { return keys_; }
  [[nodiscard]] const std::vector<std::string>& kept_names() const { return kept_names_; }  // After the first event.

 private:
  [[nodiscard]] bool is_header(const Record& record) const;
  void use_columns(const std::vector<std::string>& header);
  void use_trained_columns(std::size_t cells);
  [[nodiscard]] bool may_be_cut_header(const std::vector<std::string>& cells) const;
  void choose_columns(const Record& row);
  [[nodiscard]] std::vector<std::string> trained_layout() const;
  void fill_table(const Record& record);

  ReadOptions read_;
  ModelReadOptions options_;
  const Schema& schema_;
  KeyColumns keys_;
  CellClassifier classifier_;
  TextFormat format_;
  LineReader lines_;
  Table table_ = {};  // It is reused, since making its columns anew would take longer than the prediction.

  std::vector<double> real_values_;  // Those of --not-na.
  std::vector<std::string> header_, kept_names_;
  std::vector<std::string> read_names_;  // The features, and then any columns of measured values.
  std::vector<std::string>
      first_line_;  // It is the end of the training header, and the first row will show if it was cut.
  std::vector<std::size_t> features_, kept_;
  KeyPlaces places_;
  bool has_header_ = false;
  std::string fault_;
  std::int64_t rows_ = 0, good_rows_ = 0;
};

}  // namespace mlptrain
