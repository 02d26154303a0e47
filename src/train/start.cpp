#include <fmt/core.h>

#include <system_error>

#include "mlptrain/error.hpp"
#include "train/run.hpp"
#include "train/run_folder.hpp"
#include "train/session.hpp"

namespace mlptrain {

namespace fs = std::filesystem;

Model adopt_initial_model(TrainOptions& options, const Flags& flags) {
  Model model = load_model(options.init);
  const auto members = static_cast<int>(model.members.size());
  if (find_flag(flags, "hidden").given && options.hidden != model.shape.hidden) {
    throw InputError(
        fmt::format("--hidden contradicts --init, whose network is {}; leave --hidden out", model.shape.describe()));
  }
  if (find_flag(flags, "ensemble").given && members > 1 && options.ensemble != members) {
    throw InputError(fmt::format("--ensemble contradicts --init, which has {} members; leave --ensemble out", members));
  }
  options.hidden = model.shape.hidden;
  if (members > 1) options.ensemble = members;
  return model;
}

RunResult start_run(const NewRun& run, RunObserver& observer) {
  const Stopwatch clock;
  const TrainOptions& options = run.options;
  check_options(options);
  const FolderClaim claim = claim_new_folder(run.out, run.force, run_name(options.settings));
  const fs::path& folder = claim.path();
  protect_inputs(folder, options.data);

  // With its settings on disk, a run that is killed while loading can be resumed. But an earlier run in the folder
  // stays whole until this one can no longer be refused.
  const bool vacant = is_vacant(claim);
  const bool was_run = is_run_folder(folder);
  if (vacant) write_config(folder, options);
  std::optional<Session> session;
  try {
    session.emplace(folder, options, run.initial, choose_device(options.compute), clock);
  } catch (...) {
    std::error_code ignored;
    if (vacant) fs::remove(folder / kConfigFile, ignored);
    throw;
  }
  session->announce(observer);

  claim.remove_unfinished_files();
  if (run.initial) {
    save_model(*run.initial, folder / kInitialModelFile);  // First, for it may be the model that is replaced.
  } else if (was_run) {
    fs::remove(folder / kInitialModelFile);
  }
  if (!vacant) {
    remove_results(folder);
    write_config(folder, options);
  }
  return session->run(observer);
}

}  // namespace mlptrain
