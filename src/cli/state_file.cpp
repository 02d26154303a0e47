#include "cli/state_file.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "cli/console.hpp"
#include "core/atomic_file.hpp"
#include "fit/timings.hpp"

namespace mlptrain::cli {

StateFile::StateFile(std::string path, const Model& model) : path_(std::move(path)), model_(model) {
  if (path_.empty()) return;
  if (std::error_code absent; std::filesystem::exists(path_, absent)) {
    std::ifstream file;
    if (std::filesystem::is_regular_file(path_, absent)) file.open(path_, std::ios::binary);
    if (!file.is_open()) throw InputError(fmt::format("--state: {} is no file that can be read", path_));
    state_ = decode_state({std::istreambuf_iterator<char>(file), {}}, model, path_);
  }
  try {
    const AtomicFile trial(path_);
  } catch (const Error& error) {
    throw InputError(fmt::format("--state: {}", error.what()));
  }
}

void StateFile::save(Predictor& predictor) {
  if (path_.empty()) return;
  predictor.store_state();
  write_file(path_, encode_state(state_, model_));
}

LiveSaver::LiveSaver(StateFile& file, Predictor& predictor)
    : file_(file), predictor_(predictor), thread_([this](const std::stop_token& stop) { save_now_and_then(stop); }) {}

LiveSaver::~LiveSaver() {
  thread_.request_stop();
  thread_.join();
  save_if_changed();
}

std::unique_lock<std::mutex> LiveSaver::hold_for_row() {
  std::unique_lock lock(mutex_);
  has_changed_ = true;
  return lock;
}

// A full disk must not end the predictions, so a failure is told once, and the next save tries again.
void LiveSaver::save_if_changed() {
  try {
    if (has_changed_) file_.save(predictor_);
    has_changed_ = has_failed_ = false;
  } catch (const Error& error) {
    if (!std::exchange(has_failed_, true)) print_warning(fmt::format("the state was not saved: {}", error.what()));
  }
}

void LiveSaver::save_now_and_then(const std::stop_token& stop) {
  constexpr double kLeastSeconds = 1, kPausePerSave = 20;  // Saving takes at most a twentieth of the time.
  Stopwatch since_save;
  for (double pause = kLeastSeconds; !stop.stop_requested();
       std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (since_save.seconds() < pause && !stop_requested()) continue;
    const std::scoped_lock lock(mutex_);
    since_save.lap();
    save_if_changed();
    if (stop_requested()) std::_Exit(interrupted_exit_code());
    pause = std::max(kLeastSeconds, kPausePerSave * since_save.lap());
  }
}

}  // namespace mlptrain::cli
