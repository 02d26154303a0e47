// SIGINT, SIGTERM and SIGHUP end the program with exit code 128 + signal: at once, or when its work has been saved.
#pragma once

#include <string>

#include "mlptrain/error.hpp"

namespace mlptrain::cli {

// Also turns a closed pipe and a file-size limit from signals into failed writes.
void install_signal_handlers();

// While one lives, a signal only sets stop_requested. A further Ctrl-C, a second later or more, still ends the program.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();
};

bool stop_requested();

// Thrown once the work is saved, after stop_requested.
struct Interrupted : Error {
  using Error::Error;
};

int interrupted_exit_code();

// Ends the program in silence, with the exit code of SIGPIPE.
struct OutputClosed : std::exception {};

}  // namespace mlptrain::cli
