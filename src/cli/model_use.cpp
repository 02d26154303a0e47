#include "cli/model_use.hpp"

#include <numeric>
#include <utility>
#include <vector>

#include "engines/backend.hpp"
#include "options/shared_flags.hpp"

namespace mlptrain::cli {

Flags model_use_flags(ModelUseOptions& options, Flags own) {
  Flags flags = {
      flag("model", "RUN", "A run folder, or its model.safetensors", options.model, path_value()).required(),
      flag("data", "FILE", "A CSV or TSV file, gzipped or not; - is standard input", options.data, path_value())
          .required()};
  add_flags(flags, "Options", std::move(own));
  add_read_flags(flags, options.read);
  add_device_flags(flags, options.compute);
  return flags;
}

void predict_batches(const Model& model, const Device& device, BatchReader& reader,
                     const std::function<void(const Batch&, std::span<const double>)>& take) {
  std::vector<RowIndex> rows;
  for (Batch batch; reader.next(batch);) {
    rows.resize(batch.data.rows);
    std::iota(rows.begin(), rows.end(), 0);
    take(batch, predict(model, *make_resident(device, batch.data), rows));
  }
}

}  // namespace mlptrain::cli
