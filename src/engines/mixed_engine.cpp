#include "engines/mixed_engine.hpp"

#include <algorithm>
#include <utility>

namespace mlptrain {
namespace {

class MixedEngine final : public Engine {
 public:
  MixedEngine(ResidentData& data, const EngineChoice& choice, std::span<const Shape> shapes,
              const std::vector<Member>& members) {
    std::vector<Shape> distinct;
    std::vector<std::vector<Member>> groups;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const std::size_t group = std::ranges::find(distinct, shapes[i]) - distinct.begin();
      if (group == distinct.size()) distinct.push_back(shapes[i]);
      groups.resize(distinct.size());
      places_.push_back({group, groups[group].size()});
      groups[group].push_back(members[i]);
    }
    for (std::size_t i = 0; i < groups.size(); ++i)
      engines_.push_back(data.make_engine(choice, distinct[i], groups[i]));
  }

  void submit(int steps) override {
    for (const auto& engine : engines_) engine->submit(steps);
  }

  ChunkReport collect() override {
    ChunkReport all;
    std::vector<ChunkReport> reports;
    for (const auto& engine : engines_) {
      all.seconds += reports.emplace_back(engine->collect()).seconds;
      all.validation_seconds += reports.back().validation_seconds;
    }
    for (const auto& [engine, member] : places_) all.members.push_back(std::move(reports[engine].members[member]));
    return all;
  }

  [[nodiscard]] int min_chunk_steps() const override {
    int least = kMaxChunkSteps;
    for (const auto& engine : engines_) least = std::min(least, engine->min_chunk_steps());
    return least;
  }

  MemberState state(std::size_t member) override {
    return engines_[places_.at(member).engine]->state(places_[member].member);
  }

  void set_state(std::size_t member, const MemberState& state) override {
    engines_[places_.at(member).engine]->set_state(places_[member].member, state);
  }

 private:
  struct Place {
    std::size_t engine, member;
  };

  std::vector<std::unique_ptr<Engine>> engines_;
  std::vector<Place> places_;
};

}  // namespace

std::unique_ptr<Engine> make_mixed_engine(ResidentData& data, const EngineChoice& choice, std::span<const Shape> shapes,
                                          const std::vector<Member>& members) {
  return std::make_unique<MixedEngine>(data, choice, shapes, members);
}

}  // namespace mlptrain
