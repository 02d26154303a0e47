#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "mlptrain/error.hpp"
#include "train/run.hpp"
#include "train/run_folder.hpp"
#include "train/session.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

const Cursor& furthest(const Checkpoint& checkpoint) {
  const auto step = [](const SavedMember& member) { return member.state.cursor.step; };
  return std::ranges::max_element(checkpoint.members, {}, step)->state.cursor;
}

// All that can be checked before the data is read.
void check_against(const Checkpoint& checkpoint, const TrainOptions& options, const fs::path& folder) {
  if (checkpoint.members.empty()) throw InputError(fmt::format("the checkpoint in {} is empty", folder.string()));
  for (const auto& [name, value] : fixed_settings(options)) {
    const auto saved = checkpoint.settings.find(name);  // An older checkpoint lacks the newer options.
    if (saved == checkpoint.settings.end() || saved->second == value) continue;
    throw InputError(fmt::format(
        R"({} has been changed: {} is "{}", but the run began with "{}". To go on with other settings, train with --init)",
        (folder / kConfigFile).string(), name, value, saved->second));
  }
  const Cursor& cursor = furthest(checkpoint);
  if (const std::int64_t begun = cursor.epoch + (cursor.batch > 0 ? 1 : 0); options.settings.epochs < begun) {
    throw InputError(fmt::format("--epochs {}: the run has already reached epoch {}; --epochs is the new total",
                                 options.settings.epochs, begun));
  }
}

std::optional<Model> initial_model(const fs::path& folder, const TrainOptions& options) {
  if (options.init.empty()) return std::nullopt;
  TrainOptions copy = options;
  if (fs::exists(folder / kInitialModelFile)) copy.init = folder / kInitialModelFile;
  Flags flags = train_flags(copy);
  for (Flag& flag : flags) flag.given = true;
  return adopt_initial_model(copy, flags);
}

std::string starting_point(const std::optional<Checkpoint>& checkpoint, std::int64_t epochs) {
  if (!checkpoint) return "the run has no checkpoint yet, and starts from its first epoch";
  const std::int64_t done = furthest(*checkpoint).epoch;
  const auto stopped = [](const SavedMember& member) { return member.state.cursor.status == Status::kStoppedEarly; };
  if (std::ranges::all_of(checkpoint->members, stopped)) {
    return fmt::format("the run stopped early after epoch {}, so there is nothing to train", done);
  }
  if (done == epochs) return fmt::format("all {} epochs are done; a larger --epochs extends the run", done);
  return fmt::format("resuming after epoch {} of {}", done, epochs);
}

// Why the result will not be that of an unbroken run.
std::vector<std::string> departures(const Checkpoint& checkpoint, const EngineChoice& choice,
                                    const Hyperparameters& before, const Hyperparameters& now) {
  std::vector<std::string> warnings;
  if (furthest(checkpoint).step == 0) return warnings;
  if (checkpoint.engine != name_of(choice.engine) || checkpoint.precision != name_of(choice.precision)) {
    warnings.push_back(fmt::format("the run was on engine {} ({}) so far, which rounds differently", checkpoint.engine,
                                   checkpoint.precision));
  }
  if (now.epochs != before.epochs && (now.schedule != Schedule::kConstant || now.warmup > 0)) {
    warnings.push_back(fmt::format("from here on, the learning rate follows the schedule for {} epochs instead of {}",
                                   now.epochs, before.epochs));
  }
  return warnings;
}

}  // namespace

RunResult resume_run(const fs::path& folder, const std::function<void(TrainOptions&)>& amend, RunObserver& observer) {
  const Stopwatch clock;
  if (std::error_code absent; !is_run_folder(folder)) {
    throw InputError(
        fmt::format("there is no run to resume in {}: {}", folder.string(),
                    fs::is_directory(folder, absent) ? "it has no config.toml of a run" : "no such folder"));
  }
  const FolderClaim claim(folder);
  const TrainOptions before = read_run_config(folder);
  TrainOptions options = before;
  amend(options);
  check_options(options);
  CheckpointStore store(folder);
  std::optional<Checkpoint> checkpoint = store.load();
  const std::string damage = checkpoint ? checkpoint->warning : "";
  if (checkpoint) {
    check_against(*checkpoint, options, folder);
  } else if (fs::exists(folder / kModelFile)) {  // Starting afresh would replace it.
    throw InputError(fmt::format(
        "{} has a finished model but no checkpoint; train with --init to go on from its weights", folder.string()));
  }
  const std::optional<Model> initial = initial_model(folder, options);

  Session session(folder, options, initial, choose_device(options.compute), clock);
  const std::string start = starting_point(checkpoint, options.settings.epochs);
  std::vector<std::string> warnings;
  if (checkpoint) {
    warnings = departures(*checkpoint, session.choice(), before.settings, options.settings);
    session.restore(std::move(*checkpoint), std::move(store));
  }
  session.announce(observer);
  if (!damage.empty()) observer.warning(damage);
  observer.notice(start);
  for (const std::string& warning : warnings) observer.warning(warning);

  claim.remove_unfinished_files();
  if (initial && !fs::exists(folder / kInitialModelFile)) save_model(*initial, folder / kInitialModelFile);
  // Its name holds the epochs, so the new one would not replace it.
  if (options.settings.epochs != before.settings.epochs) fs::remove(folder / pt_file_name(before.settings));
  write_config(folder, options);
  return session.run(observer);
}

}  // namespace mlptrain
