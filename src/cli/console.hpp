// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

#include "engines/backend.hpp"
#include "engines/device.hpp"
#include "features/training_set.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain::cli {

// Nothing reads standard output any more.
struct BrokenPipe : Error {
  using Error::Error;
};

// Bytes for another program, as they are. Throws Error where they cannot be written, as do the next two.
void write_output(std::string_view bytes);

// Text for a person, through printable().
void print_result(std::string_view text);

void flush_output();

// A line on standard error, through printable(). A closed standard error never stops the work.
void print_notice(std::string_view line);
void print_warning(std::string_view line);
void print_notes(const DataNotes& notes);

// For warnings that arise before the first line, which must name the device. announce() prints them.
void defer_warning(std::string line);
void print_deferred_warnings();

// The first line of a command that computes, then why `auto` chose as it did.
void announce(const Device& device);
void announce(const Device& device, const EngineChoice& choice);

// Whether standard error is a terminal that can redraw a line.
bool has_status_line();

// Draws over the status line, cutting the text to the terminal's width. Any other output clears it first.
void show_status(std::string_view line);
void clear_status();

}  // namespace mlptrain::cli
