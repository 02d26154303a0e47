#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "core/training_constants.hpp"

namespace mlptrain {

inline constexpr const char* kMetricsFile = "metrics.csv";

// A run's metrics.csv. It is replaced by a rename, so it is always whole, yet an update costs only the new epochs: the
// replaced file is kept under a hidden name, and the next update appends to that one. On a file system without hard
// links, every update writes all epochs.
class MetricsFile {
 public:
  explicit MetricsFile(const std::filesystem::path& folder);
  MetricsFile(const MetricsFile&) = delete;
  MetricsFile& operator=(const MetricsFile&) = delete;
  ~MetricsFile();

  // `loss_curve` must begin with the epochs given in earlier calls. Throws Error.
  void update(std::span<const EpochRecord> loss_curve);

 private:
  struct Content {
    std::size_t epochs = 0;
    std::uintmax_t bytes = 0;
  };

  std::filesystem::path path_, spare_path_;
  Content current_, spare_;  // What this object has written to each of the two files.
};

}  // namespace mlptrain
