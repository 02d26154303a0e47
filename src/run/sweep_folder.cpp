#include "run/sweep_folder.hpp"

#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <optional>
#include <system_error>
#include <thread>

#include "mlptrain/error.hpp"
#include "report/tensorboard.hpp"
#include "run/checkpoint.hpp"
#include "run/run_folder.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

constexpr auto kRetryAfter = std::chrono::milliseconds(20);

// How the folder differs from the wanted sweep; nothing if it holds that sweep.
std::optional<std::string> mismatch(const fs::path& folder, const SweepManifest& wanted) {
  if (!is_sweep_folder(folder)) return fmt::format("{} is not empty", folder.string());
  SweepManifest stored;
  try {
    stored = read_manifest(folder);
  } catch (const InputError& error) {
    return error.what();
  }
  if (const std::optional<ChangedSetting> changed = changed_setting(stored.settings, wanted.settings)) {
    return fmt::format(R"({} holds a sweep with other settings: its --{} is "{}", not "{}")", folder.string(),
                       changed->name, changed->before, changed->now);
  }
  if (stored.data == wanted.data) return std::nullopt;
  return fmt::format("the data has changed since the sweep in {} began", folder.string());
}

// The folder's name is a hash of all settings, and so changes when a release adds one. This finds it under any name.
std::string same_sweep_under_runs(const SweepManifest& wanted) {
  for (const std::string& folder : sweeps_under_runs()) {
    if (!mismatch(folder, wanted)) return folder;
  }
  return "";
}

void refuse_if_running(const fs::path& folder) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen((folder / kSweepFile).c_str(), "r+e"),
                                                             std::fclose);
  if (file && flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(fmt::format("{} is in use by another mlptrain process", folder.string()));
  }
}

// The run folders of the sweep that is about to be replaced.
std::vector<fs::path> earlier_runs(const fs::path& folder) {
  std::vector<fs::path> runs;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() == kBestFolder && is_run_folder(entry)) runs.push_back(entry);
  }
  try {
    for (const Trial& trial : read_manifest(folder).trials) {
      if (is_run_folder(folder / trial.run)) runs.push_back(folder / trial.run);
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): without a manifest, no folder is known to be a trial.
  }
  return runs;
}

void clear_for_sweep(const fs::path& folder, const TrainingFiles& inputs) {
  refuse_if_running(folder);
  const std::vector<fs::path> runs = earlier_runs(folder);
  for (const char* name : {kSweepFile, kLeaderboardFile}) refuse_to_overwrite(folder / name, inputs.all_paths());
  protect_inputs(folder, inputs);
  for (const fs::path& run : runs) protect_inputs(run, inputs);

  for (const fs::path& run : runs) {
    {
      const FolderClaim claim(run);
      claim.remove_unfinished_files();
      clear_run(run);
    }
    rmdir(run.c_str());  // It stays if its owner has put files there.
  }
  if (is_run_folder(folder)) clear_run(folder);
  for (const char* name : {kLeaderboardFile, kSweepPageFile}) fs::remove(folder / name);
}

}  // namespace

std::vector<std::string> sweeps_under_runs() {
  std::error_code absent;
  std::vector<std::string> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator("runs", absent)) {
    if (entry.path().filename().string().starts_with("sweep-") && is_sweep_folder(entry))
      folders.push_back(entry.path());
  }
  std::ranges::sort(folders, std::greater());
  return folders;
}

bool is_sweep_folder(const fs::path& folder) {
  std::error_code absent;
  return fs::exists(folder / kSweepFile, absent) && !is_run_folder(folder);
}

FolderClaim claim_sweep_folder(const fs::path& folder) {
  while (!is_run_folder(folder)) {  // A run holds its folder until it ends.
    if (std::optional<FolderClaim> claim = FolderClaim::attempt(folder)) {
      claim->wait_for_other_machines();
      return std::move(*claim);
    }
    std::this_thread::sleep_for(kRetryAfter);
  }
  return FolderClaim(folder);
}

SweepFolder::SweepFolder(const Destination& destination, const SweepManifest& wanted, const TrainingFiles& inputs) {
  const std::string out = destination.out.empty() ? same_sweep_under_runs(wanted) : destination.out;
  const bool force = destination.force;
  for (int number = 1;; ++number) {
    const std::string automatic =
        fmt::format("runs/sweep-{}{}", wanted.id, number > 1 ? fmt::format("-{}", number) : "");
    const FolderClaim claim = claim_sweep_folder(out.empty() ? automatic : out);
    if (claim.contents().empty()) {
      write_manifest(claim.path(), wanted);
    } else if (const std::optional<std::string> reason = mismatch(claim.path(), wanted)) {
      if (out.empty()) continue;
      if (!force) throw InputError(*reason + "; choose another --out, or add --force to replace what is there");
      clear_for_sweep(claim.path(), inputs);
      write_manifest(claim.path(), wanted);
    }
    path_ = claim.path();
    claim.remove_unfinished_files();
    manifest_ = read_manifest(path_);
    shared_lock_.reset(std::fopen((path_ / kSweepFile).c_str(), "re"));
    if (shared_lock_)
      flock(fileno(shared_lock_.get()), LOCK_SH);  // A failure means a file system without locks; the sweep goes on.
    return;
  }
}

void SweepFolder::require_held() const {
  if (is_sweep_folder(path_) && read_manifest(path_).id == manifest_.id) return;
  throw Error(fmt::format("{} was deleted, moved or replaced during this sweep, so nothing more is written there",
                          path_.string()));
}

void clear_run(const fs::path& folder) {
  remove_results(folder);
  remove_folds(folder);
  if (!is_run_folder(folder)) return;
  remove_tensorboard_logs(folder);
  fs::remove(folder / kConfigFile);
}

void remove_folds(const fs::path& trial_folder) {
  const fs::path folder = trial_folder / kFoldsFolder;
  if (!fs::is_directory(folder)) return;
  FolderClaim(folder).remove_unfinished_files();
  remove_checkpoints(folder);
  rmdir(folder.c_str());
}

void refuse_to_overwrite(const fs::path& output, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (std::error_code absent; fs::equivalent(file_of(input), output, absent)) {
      throw InputError(
          fmt::format("{} would be written over {}; choose another --out", output.filename().string(), input));
    }
  }
}

}  // namespace mlptrain
