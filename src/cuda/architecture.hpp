#pragma once

#include "engines/device.hpp"

namespace mlptrain {

// The architecture that the kernels this card would run were compiled for; 0 if the build has none for it.
int architecture_of_code(const Gpu& gpu);

}  // namespace mlptrain
