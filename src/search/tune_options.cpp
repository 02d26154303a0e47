#include "mlptrain/error.hpp"
#include "options/shared_flags.hpp"
#include "search/tune.hpp"

namespace mlptrain {
namespace {

constexpr int kMaxTrials = 10'000;
constexpr std::int64_t kMaxTunedEpochs = 1'000'000;

}  // namespace

Flags tune_flags(TuneOptions& options) {
  Flags flags;
  add_data_flags(flags, options.data);
  for (Flag& each : flags) {
    if (each.name != "val-fraction") continue;
    each.help = "The share of the training rows that judges the candidates; the final model learns from them too";
    each.default_text = "";
  }
  add_flags(flags, "Search",
            {flag("time-limit", "SECONDS", "For the whole command", options.time_limit, positive_number()),
             flag("trials", "N", "Try N candidates however long it takes, which makes the result repeatable",
                  options.trials, whole_number<int>(1, kMaxTrials))
                 .default_is("as many as --time-limit allows"),
             flag("seed", "N", "Fixes the candidates, the initial weights and the order of rows", options.seed,
                  whole_number<std::uint64_t>(0)),
             flag("hidden", "N,N", "Keep to these hidden layers", options.hidden, whole_number<int>(1, kMaxHiddenWidth))
                 .last_use_wins()
                 .default_is("searched"),
             flag("epochs", "N", "The most epochs for any network", options.most_epochs,
                  whole_number<std::int64_t>(1, kMaxTunedEpochs)),
             flag("ensemble", "N", "The networks in the final model; 1 gives a plain network with a .pt file",
                  options.ensemble, whole_number<int>(1, kMaxEnsemble))
                 .default_is("what the time allows, up to 16; 8 with --trials")});
  add_compute_flags(flags, options.compute);
  return flags;
}

void settle_tune_options(TuneOptions& options, const Flags& flags) {
  if (options.trials && find_flag(flags, "time-limit").given) {
    throw InputError("--trials takes the place of --time-limit; give only one of them");
  }
  if (options.data.split.val_fraction == 0) {
    throw InputError("tune judges its candidates on validation rows: give --val-fraction a share above 0");
  }
  if (!find_flag(flags, "split-seed").given) options.data.split.seed = options.seed;
  TrainOptions single;
  single.data = options.data;
  if (!options.hidden.empty()) single.hidden = options.hidden;
  check_options(single);
}

}  // namespace mlptrain
