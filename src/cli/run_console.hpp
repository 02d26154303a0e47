// A command that trains, as the terminal sees it.
#pragma once

#include <optional>
#include <string>

#include "cli/console.hpp"
#include "cli/signals.hpp"
#include "options/flag.hpp"
#include "report/page.hpp"
#include "run/runs.hpp"

namespace mlptrain::cli {

struct ConsoleOptions {
  bool json = false;
  bool quiet = false;
};

void add_console_flags(Flags& flags, ConsoleOptions& options);

template <class Options>
struct RunArguments {
  Options options;
  Destination destination;
  ConsoleOptions console;

  // `flags`, followed by --out, --force and the console's.
  Flags with_output_flags(Flags flags, const std::string& default_out) {
    add_flags(flags, "Output",
              {flag("out", "DIR", "The folder to write", destination.out, path_value())
                   .default_is(default_out + ", numbered if taken")
                   .unrecorded(),
               switch_flag("force", "Write into a folder that is not empty, replacing an earlier run's files",
                           destination.force)
                   .unrecorded()});
    add_console_flags(flags, console);
    return flags;
  }
};

std::string table_text(const report::Table& table);  // In aligned columns.
std::string score_line(std::string_view label, const Score& score);

// The summary for people: scores beside the linear baseline, and where the files are.
std::string run_summary(const FinishedRun& run);

// Shows a live line on a terminal, and otherwise an occasional plain one.
class RunConsole final : public RunObserver {
 public:
  explicit RunConsole(const ConsoleOptions& options) : options_(options) {}

  void starting(const TrainingData& data, const EngineChoice& choice) override;
  void notice(const std::string& text) override { print_notice(text); }
  void warning(const std::string& text) override { print_warning(text); }
  void milestone(const std::string& text) override;
  void epochs(std::span<const MemberRecord> members, std::span<const EpochRecord> loss_curve) override;
  void progress(const std::string& stage, double share_done) override;
  bool should_stop() override { return stop_requested(); }

  // Prints the summary, or throws Interrupted.
  void conclude(const RunResult& result) const;

 private:
  ConsoleOptions options_;
  std::optional<DeferredSignals> deferred_;
  Stopwatch since_start_, since_line_;
  std::optional<double> first_done_;  // Where this process took up the work.
  int tenths_shown_ = 0;
  bool ended_ = false;
};

}  // namespace mlptrain::cli
