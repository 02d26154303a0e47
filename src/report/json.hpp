// Helpers that the JSON files of results share.
#pragma once

#include <cmath>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "model/drift.hpp"
#include "model/scores.hpp"

namespace mlptrain::report {

using Json = nlohmann::ordered_json;

std::string json_text(const Json& value);  // The text is ASCII, and so safe to print.

// Calls `use` on the file's content, and turns whatever is wrong with it into an InputError.
void read_json(const std::filesystem::path& file, const std::function<void(const Json&)>& use,
               const Json::parser_callback_t& keep = nullptr);

// JSON has no NaN or infinity: both are stored as null.
inline double number_in(const Json& value) { return value.is_null() ? NAN : value.get<double>(); }

Json score_json(const Score& score);
Score score_in(const Json& json);

// Given `targets`, `per_target` is an object keyed by them, and `per_group` is added. Otherwise it is a list.
Json scores_json(const Scores& scores, std::span<const std::string> targets = {});

Json drift_json(std::span<const Drift> drift);

}  // namespace mlptrain::report
