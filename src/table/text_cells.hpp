#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace mlptrain {

// A column's cells, just as they were written.
class TextCells {
 public:
  void push_back(std::string_view cell) { ends_.push_back(text_.append(cell).size()); }

  void append(const TextCells& more) {
    for (std::size_t row = 0; row < more.size(); ++row) push_back(more[row]);
  }

  void resize(std::size_t rows) {  // New cells are empty.
    ends_.resize(rows, text_.size());
    text_.resize(rows > 0 ? ends_.back() : 0);
  }

  std::string_view operator[](std::size_t row) const {
    const std::size_t begin = row > 0 ? ends_[row - 1] : 0;
    return std::string_view(text_).substr(begin, ends_[row] - begin);
  }

  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] bool empty() const { return ends_.empty(); }

 private:
  std::string text_;
  std::vector<std::size_t> ends_;
};

}  // namespace mlptrain
