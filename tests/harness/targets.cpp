#include "engines/suite.hpp"

namespace mlptrain {

std::vector<Target> targets() { return gpu_targets(); }

}  // namespace mlptrain
