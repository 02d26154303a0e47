#pragma once

#include <functional>
#include <span>

#include "data/training_set.hpp"
#include "engines/device.hpp"

namespace mlptrain {

// Calls `load` with the threads that it may use. Meanwhile, if there is more than one, another makes the cards'
// contexts.
TrainingSet load_while_starting(std::span<const Device> devices, const std::function<TrainingSet(int threads)>& load);

}  // namespace mlptrain
