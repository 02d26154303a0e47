// Users' text, made harmless for where it is going.
#pragma once

#include <string>
#include <string_view>

namespace mlptrain {

// For a terminal: control characters other than the line feed become visible escapes.
std::string printable(std::string_view text);

// A CSV cell that a spreadsheet shows as text: quoted where needed, with an apostrophe before the start of a formula.
std::string csv_cell(std::string_view text);
std::string copied_cell(std::string_view text);         // The same, except that a number such as -1.5 stays one.
std::string_view without_guard(std::string_view cell);  // Of a cell that has been read back.

}  // namespace mlptrain
