#include "search/tune_final.hpp"

#include <utility>

namespace mlptrain {

GrowingEnsemble::GrowingEnsemble(Workbench& bench, Hidden hidden, Member first)
    : bench_(bench), hidden_(std::move(hidden)), first_(std::move(first)), epoch_ends_(first_.settings.epochs) {}

bool GrowingEnsemble::add_wave(int count, const std::function<Next()>& after_chunk) {
  std::vector<Member> members(count, first_);
  for (int i = 0; i < count; ++i) members[i].settings.seed += size() + i;
  Trainer trainer = bench_.make_trainer(hidden_, members);
  trainer.run(after_chunk);
  if (!trainer.done()) return false;

  const TrainingSet& set = bench_.set();
  const Outcome wave = make_outcome(trainer, 0, count, set, bench_.data());
  for (int i = 0; i < count; ++i) saved_.push_back(trainer.state(i));
  tracks_.insert(tracks_.end(), trainer.tracks().begin(), trainer.tracks().end());
  for (std::size_t epoch = 0; epoch < epoch_ends_.size(); ++epoch) epoch_ends_[epoch] += wave.history[epoch].seconds;
  return true;
}

Outcome GrowingEnsemble::outcome() const {
  const TrainingSet& set = bench_.set();
  Outcome outcome;
  outcome.model = {network_shape(set, hidden_), set.schema, {}};
  for (const MemberState& state : saved_) outcome.model.members.push_back(final_weights(state));
  outcome.steps = tracks_.front().cursor.step;
  extend_history(outcome.history, tracks_, set.schema);
  for (std::size_t epoch = 0; epoch < epoch_ends_.size(); ++epoch) outcome.history[epoch].seconds = epoch_ends_[epoch];
  return outcome;
}

}  // namespace mlptrain
