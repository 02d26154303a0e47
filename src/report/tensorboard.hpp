#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/training_constants.hpp"
#include "report/chart.hpp"

namespace mlptrain {

using HyperparameterList = std::vector<std::pair<std::string, std::variant<double, bool, std::string>>>;
using MetricList = std::vector<std::pair<std::string, double>>;

void remove_tensorboard_logs(const std::filesystem::path& folder);  // Removes only logs that mlptrain wrote.

// A run's TensorBoard log. It only ever appends, so an epoch costs the same however many came before, and it never
// waits for the disk to sync. A failed write must not end the run, so the writer does not throw: it stops writing,
// leaves the file at its last whole record, and says why in failure().
class TensorBoardWriter {
 public:
  // Starts with a log of `loss_curve`. A TensorBoard that follows a file stops for good if that is deleted or
  // shortened, so any log that mlptrain wrote in `folder` is continued. Its records that are not of `loss_curve` are
  // blanked.
  explicit TensorBoardWriter(const std::filesystem::path& folder, std::span<const EpochRecord> loss_curve = {});
  TensorBoardWriter(const TensorBoardWriter&) = delete;
  TensorBoardWriter& operator=(const TensorBoardWriter&) = delete;
  ~TensorBoardWriter();

  // Logs the next epochs, whose losses must be in the units to show. A NaN val_loss is left out.
  void add_epochs(std::span<const EpochRecord> epochs);

  // These are logged at the step of the last epoch added.
  void add_image(std::string_view tag, const report::Png& image);
  void add_hyperparameters(const HyperparameterList& values, const MetricList& metrics);

  [[nodiscard]] const std::string& failure() const { return failure_; }  // Empty while all is well.

 private:
  void reuse_records(std::span<const EpochRecord> loss_curve);
  void queue_restart();
  void queue_summary(double wall_time, std::string_view summary);
  void queue_record(std::string_view event);
  void flush();
  void fail();

  std::filesystem::path path_;
  int file_ = -1;
  std::int64_t file_bytes_ = 0, epoch_ = 0;
  double last_wall_time_ = 0;
  std::string queued_, event_, failure_;
};

}  // namespace mlptrain
