// A training run as the terminal sees it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/signals.hpp"
#include "options/flag.hpp"
#include "train/run.hpp"
#include "train/stopwatch.hpp"

namespace mlptrain::cli {

struct ConsoleOptions {
  bool json = false;
  bool quiet = false;
};

void add_console_flags(Flags& flags, ConsoleOptions& options);

// --out and --force.
void add_folder_flags(Flags& flags, std::string& out, bool& force, const std::string& default_out);

std::string duration_text(double seconds);  // "0.42 s", "3 min 20 s", "2 h 05 min"

std::string score_line(std::string_view label, const Score& score);

// The summary for people: scores beside the linear baseline, and where the files are.
std::string run_summary(const FinishedRun& run, const std::filesystem::path& folder);

// Shows a live line on a terminal, and otherwise a plain one for each tenth of the run.
class RunConsole final : public RunObserver {
 public:
  explicit RunConsole(const ConsoleOptions& options) : options_(options) {}

  void starting(const Device& device, const EngineChoice& choice, const TrainingSet& set) override;
  void notice(const std::string& text) override;
  void warning(const std::string& text) override;
  void progress(std::span<const Track> members, std::span<const EpochRecord> history) override;
  bool should_stop() override { return stop_requested(); }

  // Prints the summary, or throws Interrupted.
  void conclude(const RunResult& result) const;

 private:
  ConsoleOptions options_;
  std::optional<DeferredSignals> deferred_;
  Stopwatch since_start_, since_line_;
  std::optional<double> first_epochs_;  // Where this process took up the run.
  int tenths_shown_ = 0;
  bool ended_ = false;
};

}  // namespace mlptrain::cli
