// The history of a model's groups, kept from one batch, call or process to the next.
#pragma once

#include <map>
#include <string>

#include "features/encoder.hpp"
#include "model/model.hpp"

namespace mlptrain {

using HistoryState =
    std::map<std::string, GroupState, std::less<>>;  // By the group's name, which is empty without groups.

// These convert it to and from the bytes of a state file, which say whose they are. Reading throws InputError for a
// damaged file, and for that of another model. `file_name` is only for messages.
std::string encode_state(const HistoryState& state, const Model& model);
HistoryState decode_state(const std::string& bytes, const Model& model, const std::string& file_name);

}  // namespace mlptrain
