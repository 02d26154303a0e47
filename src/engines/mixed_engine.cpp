#include "engines/mixed_engine.hpp"

#include <algorithm>
#include <utility>

namespace mlptrain {
namespace {

class MixedEngine final : public Engine {
 public:
  MixedEngine(std::span<ResidentData* const> data, std::span<const EngineChoice> choices, std::span<const Shape> shapes,
              const std::vector<Member>& members)
      : on_card_(choices.front().engine == EngineKind::kFused || choices.front().engine == EngineKind::kCublas),
        places_(members.size()) {
    std::vector<bool> is_placed(members.size());
    for (std::size_t first = 0; first < members.size(); ++first) {
      if (is_placed[first]) continue;
      std::vector<Member> group;
      for (std::size_t i = first; i < members.size(); ++i) {
        if (shapes[i] != shapes[first] || data[i] != data[first]) continue;
        is_placed[i] = true;
        places_[i] = {engines_.size(), group.size()};
        group.push_back(members[i]);
      }
      EngineChoice choice = choices[first];
      choice.networks_beside = on_card_ ? static_cast<int>(members.size() - group.size()) : 0;
      engines_.push_back(data[first]->make_engine(choice, shapes[first], group));
    }
  }

  void submit(int steps) override {
    for (const auto& engine : engines_) engine->submit(steps);
  }

  ChunkReport collect() override {
    ChunkReport all;
    std::vector<ChunkReport> reports;
    for (const auto& engine : engines_) {
      const ChunkReport& report = reports.emplace_back(engine->collect());
      if (!on_card_) {
        all.seconds += report.seconds;
        all.validation_seconds += report.validation_seconds;
      } else if (report.seconds > all.seconds) {  // The times overlap, so the slowest engine's are the chunk's.
        all.seconds = report.seconds;
        all.validation_seconds = report.validation_seconds;
      }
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

  bool on_card_;
  std::vector<std::unique_ptr<Engine>> engines_;
  std::vector<Place> places_;
};

}  // namespace

std::unique_ptr<Engine> make_mixed_engine(std::span<ResidentData* const> data, std::span<const EngineChoice> choices,
                                          std::span<const Shape> shapes, const std::vector<Member>& members) {
  return std::make_unique<MixedEngine>(data, choices, shapes, members);
}

}  // namespace mlptrain
