// A sweep, a curve or a search as the terminal sees it.
#pragma once

#include <optional>
#include <string>

#include "cli/run_console.hpp"
#include "report/page.hpp"
#include "search/observer.hpp"

namespace mlptrain::cli {

// Milestones get a line each. Between them, a terminal has a live line, and anything else an occasional plain one.
class SearchConsole final : public SearchObserver {
 public:
  explicit SearchConsole(const ConsoleOptions& options) : quiet_(options.quiet) {}

  void starting(std::span<const Device> devices, const EngineChoice& choice, const TrainingSet& set) override;
  void notice(const std::string& text) override;
  void warning(const std::string& text) override;
  void milestone(const std::string& text) override;
  void progress(const std::string& stage, double share_done) override;
  bool should_stop() override { return stop_requested(); }

 private:
  bool quiet_;
  std::optional<DeferredSignals> deferred_;
  Stopwatch since_start_, since_line_;
  std::optional<double> first_share_;
};

// In aligned columns.
std::string table_text(const report::Table& table);

}  // namespace mlptrain::cli
