#include "cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace mlptrain::cli {
namespace {

constexpr int kSignalExitBase = 128;
// `timeout` and job launchers deliver one signal twice: to the process, and to its group.
constexpr std::int64_t kRepeatMilliseconds = 1000;

std::atomic<int> deferrals = 0;
std::atomic<int> first_signal = 0;
std::atomic<std::int64_t> first_milliseconds = 0;

void on_signal(int number) {
  if (deferrals == 0) _exit(kSignalExitBase + number);
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (first_signal == 0) {
    first_milliseconds = milliseconds;
    first_signal = number;
  } else if (number == SIGINT && milliseconds - first_milliseconds >= kRepeatMilliseconds) {
    _exit(kSignalExitBase + number);
  }
}

}  // namespace

void install_signal_handlers() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Under nohup it stays ignored.
}

DeferredSignals::DeferredSignals() { ++deferrals; }

DeferredSignals::~DeferredSignals() { --deferrals; }

bool stop_requested() { return first_signal != 0; }

int interrupted_exit_code() { return kSignalExitBase + first_signal; }

}  // namespace mlptrain::cli
