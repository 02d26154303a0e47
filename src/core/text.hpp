// Escaping of users' text for terminals and spreadsheets.
#pragma once

#include <string>
#include <string_view>

namespace mlptrain {

// Makes text safe for a terminal: control characters other than the line feed become visible escapes.
std::string printable(std::string_view text);

// Makes a CSV cell that a spreadsheet shows as text: quoted if need be, with a guarding apostrophe before a formula.
std::string csv_cell(std::string_view text);
std::string copied_cell(std::string_view text);         // As csv_cell, but leaves a number such as -1.5 unguarded.
std::string_view without_guard(std::string_view cell);  // Removes the apostrophe that csv_cell added.

}  // namespace mlptrain
