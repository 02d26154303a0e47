// A folder that several processes may train one sweep into.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "run/folder_claim.hpp"
#include "run/sweep_json.hpp"

namespace mlptrain {

inline constexpr const char* kFoldsFolder = "folds";  // In a trial's folder, for its folds' checkpoint.

std::vector<std::string> sweeps_under_runs();  // The folders that sweeps have named themselves.
bool is_sweep_folder(const std::filesystem::path& folder);

// Waits for the other processes of the sweep, which hold the folder only to open it and to merge.
FolderClaim claim_sweep_folder(const std::filesystem::path& folder);

// While it lives, no other sweep can replace this one.
class SweepFolder {
 public:
  // Joins the same sweep in `out`, or begins it there. Where `out` is empty, the name follows from the data and the
  // settings, so that ranks and reruns meet. Throws InputError for a folder with anything else, unless `force` is set.
  SweepFolder(const Destination& destination, const SweepManifest& wanted, const TrainingFiles& inputs);

  void require_held() const;  // Throws Error where the folder no longer holds this sweep.

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const SweepManifest& manifest() const { return manifest_; }

 private:
  std::filesystem::path path_;
  SweepManifest manifest_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> shared_lock_ = {nullptr, std::fclose};  // Holds a shared lock.
};

// Removes what mlptrain wrote in a run's or a trial's folder, and nothing else.
void clear_run(const std::filesystem::path& folder);
void remove_folds(const std::filesystem::path& trial_folder);

// Throws InputError where `output` is one of the files that the command reads.
void refuse_to_overwrite(const std::filesystem::path& output, const std::vector<std::string>& inputs);

}  // namespace mlptrain
