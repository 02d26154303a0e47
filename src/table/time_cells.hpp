#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "table/text_cells.hpp"

namespace mlptrain {

// An instant as ISO 8601, by its local clock. A plain midnight gives only its date, and NaN gives no text.
std::string time_text(double instant, double utc_offset);

// The cells of a time column: text as it was written, or else times that a typed source has decoded already.
struct TimeCells {
  struct Time {
    double instant,
        utc_offset;  // In seconds. A missing time has the instant NaN, and one without a zone the offset NaN.
  };

  TextCells text;
  std::vector<Time> typed;
  std::string zone = {};  // The name that a typed source gives the zone of its offsets, if any.

  [[nodiscard]] std::size_t size() const { return text.size() + typed.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  std::string operator[](std::size_t row) const {
    return typed.empty() ? std::string(text[row]) : time_text(typed[row].instant, typed[row].utc_offset);
  }

  void resize(std::size_t rows);       // New cells are empty.
  void append(const TimeCells& more);  // Where one holds text and the other does not, all becomes text.
};

}  // namespace mlptrain
