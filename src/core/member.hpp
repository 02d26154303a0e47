#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/dataset.hpp"
#include "core/shape.hpp"
#include "core/training_constants.hpp"

namespace mlptrain {

inline constexpr std::array<std::string_view, 2> kLossNames = {"mse", "huber"};

// How one network is trained.
struct Hyperparameters {
  std::uint64_t seed = 0;
  std::int64_t epochs = 10000;
  std::int64_t batch_size = 4000;  // Clamped to the training rows.
  double learning_rate = 1e-3;
  double dropout = 0.2;
  double weight_decay = 0;
  Schedule schedule = Schedule::kConstant;
  double warmup = 0;          // Share of all steps.
  std::int64_t patience = 0;  // In epochs; above 0 it needs validation rows.
  bool shuffle = true;
  bool drop_last = false;
  Loss loss = Loss::kMse;
};

// One of the networks that an engine trains side by side: a plain run, a trial, a fold or a part of an ensemble.
struct Member {
  Hyperparameters settings;
  RowList train_rows;  // Not empty.
  RowList val_rows = make_row_list();

  // Engines ignore the rest.
  Architecture architecture = {};
  double weight = 1;           // In its ensemble.
  RowList held_out = nullptr;  // Rows that it does not train on, and whose errors calibrate its ensemble's intervals.
  bool only_calibrates = false;
};

TrainingConstants make_constants(const Member& member, int outputs);

// Everything that training has changed. The vectors are in the order of Shape::layers, and are float64 so that the
// reference engine loses nothing; the other engines' values are exact in fp32.
struct MemberState {
  Cursor cursor;
  std::vector<double> weights, first_moment, second_moment;
  std::vector<double> best_weights;  // Empty unless the member has patience and cursor.best_epoch > 0.
};

// The state before the first step.
MemberState fresh_state(std::span<const float> weights);

// What a finished member yields: its best weights where it kept any, else its last.
std::vector<float> final_weights(const MemberState& state);

}  // namespace mlptrain
