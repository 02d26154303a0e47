// SIGINT, SIGTERM and SIGHUP end the program with exit code 128 + signal: at once, or when its work has been saved.
#pragma once

#include <string>

#include "mlptrain/error.hpp"

namespace mlptrain::cli {

// Installs the handlers, and makes a closed pipe or a file-size limit fail a write instead of raising a signal.
void install_signal_handlers();

// While this object lives, a signal only sets stop_requested. Another Ctrl-C, a second or more later, ends the program.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();
};

bool stop_requested();

// Thrown after a signal has asked for a stop, once the work has been saved.
struct Interrupted : Error {
  using Error::Error;
};

int interrupted_exit_code();

// Thrown to end the program without a message, with the exit code of SIGPIPE.
struct OutputClosed : std::exception {};

}  // namespace mlptrain::cli
