// From resolved options to what the library's parts take. This is where each setting meets its use.
#pragma once

#include "engines/device.hpp"
#include "features/load.hpp"
#include "features/model_reader.hpp"
#include "fit/spec.hpp"
#include "mlptrain/settings.hpp"

namespace mlptrain {

inline constexpr std::array<std::string_view, 2> kScheduleNames = {"constant", "cosine"};

ModelSpec model_spec(const FitOptions& options);
void set_model(FitOptions& options, const ModelSpec& spec);      // The inverse of model_spec.
void set_split(FitOptions& options, const SplitOptions& split);  // Puts what `auto` chose in its place.
TuneSpec tune_spec(const TuneOptions& options);

LoadOptions load_options(const FitOptions& options);
LoadOptions load_options(const TuneOptions& options);
ModelReadOptions read_options(const InferenceOptions& options, int threads);

template <class Options>
ComputeOptions compute_options(const Options& options) {
  return {options.device, parse_engine(options.engine), parse_precision(options.precision), options.threads};
}

}  // namespace mlptrain
