#include "api/member_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "core/setting.hpp"
#include "fit/training_data.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

// `names` are in the order of the enumerators, from 0.
template <class Enum>
ValueType<Enum> enum_value(std::span<const std::string_view> names) {
  return {ValueKind::kText, [=](const std::string& text) { return static_cast<Enum>(parse_choice(text, names)); },
          [=](const Enum& value) { return std::string(names[static_cast<std::size_t>(value)]); }};
}

// "val", or "2/10" for the second of ten folds, or "2/10-mixed".
ValueType<Holdout> holdout_value() {
  static constexpr std::string_view kMixed = "-mixed";
  return {ValueKind::kText,
          [](std::string text) -> Holdout {
            const bool is_mixed = text.ends_with(kMixed);
            if (is_mixed) text.resize(text.size() - kMixed.size());
            if (text == "val") return {.is_validation = true};
            const std::size_t slash = text.find('/');
            if (slash == text.npos) throw InputError(fmt::format("expected val or such as 2/10, found \"{}\"", text));
            const auto folds = static_cast<int>(parse_whole_number(text.substr(slash + 1), 2, 1'000'000));
            return {static_cast<int>(parse_whole_number(text.substr(0, slash), 1, folds)) - 1, folds, false, is_mixed};
          },
          [](const Holdout& holdout) {
            return holdout.is_validation
                       ? "val"
                       : fmt::format("{}/{}{}", holdout.fold + 1, holdout.folds, holdout.is_mixed ? kMixed : "");
          }};
}

std::vector<std::pair<std::string_view, Binding>> words_of(MemberSpec& member) {
  static constexpr std::array<std::string_view, 2> kUses = {"model", "calibration"}, kTruths = {"false", "true"};
  return {{"hidden", bind_value(member.hidden, ValueType<Hidden>{ValueKind::kText, parse_widths, hidden_text})},
          {"activation", bind_value(member.activation, enum_value<Activation>(kActivationNames))},
          {"bins", bind_value(member.bins, whole_number<int>(0, kMaxBins))},
          {"rank", bind_value(member.rank, enum_value<bool>(kTruths))},
          {"whiten", bind_value(member.whiten, enum_value<bool>(kTruths))},
          {"pairs", bind_value(member.pairs, enum_value<bool>(kTruths))},
          {"bounds", bind_value(member.bounds, or_unset(enum_value<bool>(kTruths)))},
          {"linear", bind_value(member.linear, enum_value<Linear>(kLinearNames))},
          {"bs", bind_value(member.batch_size, whole_number<std::int64_t>(1))},
          {"lr", bind_value(member.learning_rate, positive_number())},
          {"dropout", bind_value(member.dropout, fraction())},
          {"weight-decay", bind_value(member.weight_decay, non_negative_number())},
          {"length", bind_value(member.length, or_unset(positive_number(), 1.0))},
          {"seed", bind_value(member.seed, whole_number<std::uint64_t>(0))},
          {"weight", bind_value(member.weight, or_unset(positive_number(), 1.0))},
          {"holdout", bind_value(member.holdout, or_unset(holdout_value()))},
          {"use", bind_value(member.only_calibrates, or_unset(enum_value<bool>(kUses)))}};
}

}  // namespace

MemberSpec parse_member(const std::string& text) {
  MemberSpec member;
  const auto known = words_of(member);
  std::vector<std::string_view> names(known.size());
  std::ranges::transform(known, names.begin(), [](const auto& word) { return word.first; });
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::size_t equals = std::min(word.find('='), word.size());
    const auto& [name, binding] = known[parse_choice(word.substr(0, equals), names)];
    try {
      binding.set({equals < word.size() ? word.substr(equals + 1) : "true"});  // "whiten" means "whiten=true".
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", name, error.what()));
    }
  }
  if (member.length > 1) throw InputError(fmt::format("length is a share of {}, and at most 1", setting("epochs")));
  return member;
}

std::string member_text(MemberSpec member) {
  std::vector<std::string> words;
  for (const auto& [name, binding] : words_of(member)) {
    for (const std::string& value : binding.get()) words.push_back(fmt::format("{}={}", name, value));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

ValueType<std::string> member_words() {
  return {ValueKind::kText, [](const std::string& text) { return member_text(parse_member(text)); }, std::identity(),
          /*holds_commas=*/true};
}

}  // namespace mlptrain
