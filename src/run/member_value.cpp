#include "run/member_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "fit/training_data.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

ValueType<Hidden> widths_value() {
  return {ValueKind::kText,
          [](std::string text) {
            std::ranges::replace(text, 'x', ',');
            Hidden hidden;
            for (const std::string& item : split_items(text))
              hidden.push_back(static_cast<int>(parse_whole_number(item, 1, kMaxHiddenWidth)));
            return hidden;
          },
          hidden_text};
}

// "val", or "2/10" for the second of ten folds.
ValueType<Holdout> holdout_value() {
  return {ValueKind::kText,
          [](const std::string& text) -> Holdout {
            if (text == "val") return {.is_validation = true};
            const std::size_t slash = text.find('/');
            if (slash == text.npos) throw InputError(fmt::format("expected val or such as 2/10, found \"{}\"", text));
            const auto folds = static_cast<int>(parse_whole_number(text.substr(slash + 1), 2, 1'000'000));
            return {static_cast<int>(parse_whole_number(text.substr(0, slash), 1, folds)) - 1, folds};
          },
          [](const Holdout& holdout) {
            return holdout.is_validation ? "val" : fmt::format("{}/{}", holdout.fold + 1, holdout.folds);
          }};
}

Flags fields_of(MemberSpec& member) {
  return {flag("hidden", "", "", member.hidden, widths_value()),
          flag("activation", "", "", member.activation, activation_value()),
          flag("bins", "", "", member.bins, whole_number<int>(0, kMaxBins)),
          flag("bs", "", "", member.batch_size, whole_number<std::int64_t>(1)),
          flag("lr", "", "", member.learning_rate, positive_number()),
          flag("dropout", "", "", member.dropout, fraction()),
          flag("weight-decay", "", "", member.weight_decay, non_negative_number()),
          flag("length", "", "", member.length, or_unset(positive_number(), 1.0)),
          flag("seed", "", "", member.seed, whole_number<std::uint64_t>(0)),
          flag("weight", "", "", member.weight, or_unset(positive_number(), 1.0)),
          flag("holdout", "", "", member.holdout, or_unset(holdout_value(), Holdout())),
          flag("use", "", "", member.only_calibrates, or_unset(one_of<bool>({"model", "calibration"}), false))};
}

MemberSpec parse_member(const std::string& text) {
  MemberSpec member;
  Flags fields = fields_of(member);
  std::vector<std::string> names;
  for (const Flag& field : fields) names.push_back(field.name);
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::size_t equals = std::min(word.find('='), word.size());
    const Flag& field = fields[parse_choice(word.substr(0, equals), names)];
    try {
      field.set({word.substr(std::min(equals + 1, word.size()))});
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", field.name, error.what()));
    }
  }
  if (member.length > 1) throw InputError("length is a share of --epochs, and at most 1");
  return member;
}

std::string member_text(MemberSpec member) {
  std::vector<std::string> words;
  for (const Flag& field : fields_of(member)) {
    for (const std::string& value : field.get()) words.push_back(field.name + "=" + value);
  }
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

ValueType<Activation> activation_value() {
  return one_of<Activation>({kActivationNames.begin(), kActivationNames.end()});
}

ValueType<MemberSpec> member_value() { return {ValueKind::kText, parse_member, member_text}; }

}  // namespace mlptrain
