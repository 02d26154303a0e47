#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/model.hpp"

namespace mlptrain {

// Keys, and their values as JSON.
using Metadata = std::vector<std::pair<std::string, std::string>>;

// The bytes of the file. A state_dict holds the first member only.
std::string encode_state_dict(const Model& model, const Metadata& metadata);
std::string encode_onnx(const Model& model, const Metadata& metadata);

}  // namespace mlptrain
