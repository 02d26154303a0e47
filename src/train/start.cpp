#include <fmt/core.h>

#include <functional>
#include <set>
#include <system_error>

#include "data/words.hpp"
#include "mlptrain/error.hpp"
#include "train/run.hpp"
#include "train/run_folder.hpp"
#include "train/session.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

// A model brings its own columns, so flags that ask for others cannot be obeyed.
void check_columns(const DataOptions& data, const Schema& schema) {
  using Names = std::set<std::string>;
  const auto folded = [](const auto& items, auto name_of_item) {
    Names names;
    for (const auto& item : items) names.insert(fold(std::invoke(name_of_item, item)));
    return names;
  };
  const auto refuse = [](std::string_view flag) {
    throw InputError(fmt::format("{0} contradicts --init, which brings its own columns; leave {0} out", flag));
  };
  const Names targets = folded(schema.targets, &Column::name);
  const Names features = folded(schema.features, &Column::name);
  const Names ignored = folded(data.ignore, std::identity());
  Names wanted = folded(data.features, std::identity());
  for (const std::string& name : ignored) {
    if (features.contains(name) || targets.contains(name)) refuse("--ignore");
    wanted.erase(name);
  }
  if (!data.features.empty() && wanted != features) refuse("--features");
  if (!data.targets.empty() && folded(data.targets, std::identity()) != targets) refuse("--target");
}

}  // namespace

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
  check_columns(options.data, model.schema);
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
  if (run.initial && !options.data.split.standardize && is_standardized(run.initial->schema)) {
    observer.warning("--no-standardize has no effect: the model of --init brings its own scaling");
  }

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
