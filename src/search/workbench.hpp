// One device with the data on it, and how many networks it should train at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "data/training_set.hpp"
#include "train/trainer.hpp"

namespace mlptrain {

using Hidden = std::vector<int>;

// One thread at a time may use it and its trainers.
class Workbench {
 public:
  // Uploads the data. `set` must outlive it.
  Workbench(Device device, ComputeOptions options, const TrainingSet& set);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const TrainingSet& set() const { return set_; }
  ResidentData& data() { return *data_; }

  // Throws InputError where the engine that was asked for cannot train this shape.
  const EngineChoice& choice(const Hidden& hidden);

  // The members that keep the device busy, and take about as long together as one of them would on its share of it.
  int lanes(const Hidden& hidden);

  Trainer make_trainer(const Hidden& hidden, const std::vector<Member>& members);

 private:
  Device device_;
  ComputeOptions options_;
  const TrainingSet& set_;
  std::unique_ptr<ResidentData> data_;
  std::map<Hidden, EngineChoice> choices_;  // Choosing may read all the data.
};

// Shares out items, whose shapes these are, among groups of one shape and of at most `most_items(shape)` each. Earlier
// items are in earlier groups, as far as their shapes allow.
std::vector<std::vector<std::size_t>> group_by_shape(std::span<const Hidden> shapes,
                                                     const std::function<std::int64_t(const Hidden&)>& most_items);

// The share of their steps that the members have behind them. One that has stopped has them all.
double share_done(std::span<const Track> members);

std::string hidden_text(const Hidden& hidden);  // "128x128", which no spreadsheet takes for a number.

}  // namespace mlptrain
