#include "engines/suite.hpp"

namespace mlptrain {

std::vector<Target> targets() {
  std::vector<Target> all = gpu_targets();
  all.push_back({"cpu", {EngineKind::kCpu, Precision::kFp32}});
  all.push_back({"reference", {EngineKind::kReference, Precision::kFp64}});
  return all;
}

}  // namespace mlptrain
