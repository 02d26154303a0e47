// Results go to standard output, and everything else to standard error.
#pragma once

#include <string_view>

#include "engines/backend.hpp"
#include "engines/device.hpp"
#include "features/training_set.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain::cli {

// Thrown when the reader of standard output has closed its end of the pipe.
struct BrokenPipe : Error {
  using Error::Error;
};

// Writes bytes to standard output unchanged. This and the next two functions throw Error if the write fails.
void write_output(std::string_view bytes);

// Writes text for a person to standard output, with control characters escaped.
void print_result(std::string_view text);

void flush_output();

// Prints a line to standard error, with control characters escaped. A failed write there is ignored.
void print_notice(std::string_view line);
void print_warning(std::string_view line);
void print_notes(const DataNotes& notes);

// Holds a warning back until announce(), because a command's first line must name the device.
void defer_warning(std::string line);
void print_deferred_warnings();

// Prints the first line of a command that computes: its device, and then why `auto` chose as it did.
void announce(const Device& device);
void announce(const Device& device, const EngineChoice& choice);

// Whether standard error is a terminal that can redraw a line.
bool has_status_line();

// Draws over the status line, cutting the text to the terminal's width. Any other output clears it first.
void show_status(std::string_view line);
void clear_status();

}  // namespace mlptrain::cli
