// The file of `predict --state`.
#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "cli/signals.hpp"
#include "model/predictor.hpp"

namespace mlptrain::cli {

class StateFile {
 public:
  // Reads the file if it exists, and makes sure that it can be written. An empty `path` means that there is none.
  // Throws InputError.
  StateFile(std::string path, const Model& model);

  HistoryState* state() { return path_.empty() ? nullptr : &state_; }
  void save(Predictor& predictor);

 private:
  std::string path_;
  const Model& model_;
  HistoryState state_;
};

// Saves a stream's state soon after each row, and before a signal ends the program. It has a thread of its own, since
// the stream's may wait for its next line for ever.
class LiveSaver {
 public:
  LiveSaver(StateFile& file, Predictor& predictor);  // Both must outlive it.
  LiveSaver(const LiveSaver&) = delete;
  LiveSaver& operator=(const LiveSaver&) = delete;
  ~LiveSaver();  // Saves once more.

  // Hold this while a row is answered.
  [[nodiscard]] std::unique_lock<std::mutex> hold_for_row();

 private:
  void save_now_and_then(const std::stop_token& stop);
  void save_if_changed();

  StateFile& file_;
  Predictor& predictor_;
  DeferredSignals deferred_;
  std::mutex mutex_;  // For the Predictor, and for the two below.
  bool has_changed_ = false, has_failed_ = false;
  std::jthread thread_;
};

}  // namespace mlptrain::cli
