// Reading a trained model's rows one at a time, as they arrive.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "csv/batch_reader.hpp"

namespace mlptrain {

// It cannot look ahead, so it guesses nothing: a line is a row in the layout of the training file, or of the latest
// header. Its memory is bounded, so it forgets the history of the groups that have been silent longest.
class LiveReader {
 public:
  // `schema` must outlive it. All throw InputError, but never for a row.
  LiveReader(const Source& source, const Schema& schema);

  enum class Event { kHeader, kRow, kBadRow, kEnd };

  // A row sets all of `batch`, with its status. A bad one has no data, and leaves no trace in the history.
  Event next(Batch& batch);

  [[nodiscard]] const std::vector<std::string>& kept_names() const { return kept_names_; }  // After the first event.

 private:
  struct Group {
    std::int32_t slot;  // Of its history.
    std::int64_t last_row;
    double last_time;
  };

  [[nodiscard]] bool is_header(const Record& record) const;
  void use_columns(const std::vector<std::string>& header);
  void use_trained_columns(std::size_t cells);
  void fill_table(const Record& record);
  Group& group_of(const Record& record);
  std::string read_row(const Record& record, Batch& batch);

  Source source_;
  const Schema& schema_;
  KeyColumns keys_;
  CellClassifier classifier_;
  TextFormat format_;
  LineReader lines_;
  Encoder encoder_;
  Table table_ = {};  // Of one row. Making its columns anew would take longer than the prediction.

  std::vector<std::string> header_, kept_names_;
  std::vector<std::size_t> features_, kept_;
  KeyPlaces places_;
  bool has_header_ = false;
  std::optional<TimeFormat> time_format_;
  std::map<std::string, Group, std::less<>> groups_;
  std::size_t most_groups_;
  std::int64_t rows_ = 0, good_rows_ = 0;
};

}  // namespace mlptrain
