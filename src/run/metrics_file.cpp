#include "run/metrics_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>

#include "core/atomic_file.hpp"
#include "core/process_id.hpp"

namespace mlptrain {

namespace fs = std::filesystem;

// The spare copy is named like a temporary file, so that one left by a killed process is cleared away with those.
MetricsFile::MetricsFile(const fs::path& folder)
    : path_(folder / kMetricsFile), spare_path_(folder / fmt::format(".spare.{}.{}.tmp", kMetricsFile, process_id())) {}

MetricsFile::~MetricsFile() { unlink(spare_path_.c_str()); }

void MetricsFile::update(std::span<const EpochRecord> loss_curve) {
  // The spare copy is reused only if unchanged: the user may have edited it, or linked to it, while it was metrics.csv.
  std::error_code absent;
  const bool reusable = spare_.bytes > 0 && fs::file_size(spare_path_, absent) == spare_.bytes &&
                        fs::hard_link_count(spare_path_, absent) == 1;
  Content next = reusable ? spare_ : Content();
  AtomicFile file(path_, reusable ? spare_path_ : fs::path());
  const auto write = [&](std::string_view text) {
    file.write(text);
    next.bytes += text.size();
  };
  if (!reusable) write("epoch,train_loss,val_loss,seconds\n");
  fmt::memory_buffer line;
  for (const EpochRecord& epoch : loss_curve.subspan(next.epochs)) {
    line.clear();
    fmt::format_to(fmt::appender(line), "{},{},", ++next.epochs, epoch.train_loss);
    if (!std::isnan(epoch.val_loss)) fmt::format_to(fmt::appender(line), "{}", epoch.val_loss);
    fmt::format_to(fmt::appender(line), ",{}\n", epoch.seconds);
    write({line.data(), line.size()});
  }
  unlink(spare_path_.c_str());
  spare_ = current_.bytes > 0 && link(path_.c_str(), spare_path_.c_str()) == 0 ? current_ : Content();
  file.commit();
  current_ = next;
}

}  // namespace mlptrain
