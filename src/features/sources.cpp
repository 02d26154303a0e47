#include "features/sources.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "table/words.hpp"

namespace mlptrain {
namespace {

void shorten(std::vector<std::string>& lines, std::string_view noun) {
  constexpr std::int64_t kMostLines = 10;
  if (std::ssize(lines) <= kMostLines) return;
  const std::int64_t more = std::ssize(lines) - kMostLines;
  lines.resize(kMostLines);
  lines.push_back(fmt::format("The files have {}.", counted(more, noun)));
}

}  // namespace

void SourceNotes::add(const TableSource& source) {
  DataNotes notes = source.notes();
  ++tables_;
  rows_ += source.rows_read();
  for (std::size_t i = 1; i < notes.facts.size(); ++i)
    skipped_.push_back(fmt::format("{}: {}", source.name(), notes.facts[i]));
  if (tables_ == 1) all_.facts = std::move(notes.facts);
  std::ranges::move(notes.warnings, std::back_inserter(all_.warnings));
}

DataNotes SourceNotes::notes(const std::string& name) const {
  if (tables_ <= 1) return all_;
  DataNotes notes = {skipped_, all_.warnings};
  shorten(notes.facts, "more such note");
  shorten(notes.warnings, "more warning");
  notes.facts.insert(notes.facts.begin(),
                     fmt::format("Read {} from {}: {}.", counted(rows_, "row"), counted(tables_, "file"), name));
  return notes;
}

}  // namespace mlptrain
