#include "core/member.hpp"

#include <algorithm>
#include <cmath>

namespace mlptrain {

Recipe make_recipe(const Member& member, int outputs) {
  const Hyperparameters& settings = member.settings;
  Recipe recipe{};
  recipe.seed = settings.seed;
  recipe.epochs = settings.epochs;
  recipe.patience = settings.patience;
  recipe.learning_rate = settings.learning_rate;
  recipe.weight_decay = settings.weight_decay;
  recipe.keep_scale = 1 / (1 - settings.dropout);
  recipe.drop_threshold = static_cast<std::uint32_t>(std::lround(settings.dropout * 65536));
  recipe.train_rows = static_cast<std::int32_t>(member.train_rows->size());
  recipe.val_rows = static_cast<std::int32_t>(member.val_rows->size());
  recipe.batch_rows = static_cast<std::int32_t>(std::min<std::int64_t>(settings.batch_size, recipe.train_rows));
  recipe.epoch_rows = recipe.train_rows - (settings.drop_last ? recipe.train_rows % recipe.batch_rows : 0);
  recipe.steps_per_epoch = ceil_div(recipe.epoch_rows, recipe.batch_rows);
  recipe.warmup_steps = std::llround(settings.warmup * static_cast<double>(settings.epochs) * recipe.steps_per_epoch);
  recipe.outputs = outputs;
  recipe.schedule = settings.schedule;
  recipe.loss = settings.loss;
  recipe.shuffle = settings.shuffle;
  return recipe;
}

MemberState fresh_state(std::span<const float> weights) {
  MemberState state;
  state.weights.assign(weights.begin(), weights.end());
  state.first_moment.resize(weights.size());
  state.second_moment.resize(weights.size());
  return state;
}

std::vector<float> final_weights(const MemberState& state) {
  const std::vector<double>& chosen = state.best_weights.empty() ? state.weights : state.best_weights;
  return {chosen.begin(), chosen.end()};
}

}  // namespace mlptrain
