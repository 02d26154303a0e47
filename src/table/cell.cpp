#include "table/cell.hpp"

#include <algorithm>
#include <optional>

#include "table/number.hpp"
#include "table/words.hpp"

namespace mlptrain {
namespace {

// The lists below, apart from kUnits, hold normalized text.
constexpr std::string_view kMissingMarkers =
    "|na|n/a|n.a|n. a|nan|nan(ind)|qnan|nat|null|(null)|<na>|<null>|\\n|inf|infinity|\u221e|1.#inf|1.#ind|1.#qnan|";

// A short phrase is a status when it has a word of either list.
constexpr std::string_view kFailureWords =
    "|bad|err|error|fail|failed|failure|timeout|timed|invalid|missing|unknown|undefined|undef|unavailable|disconnected|"
    "stale|suspect|uncertain|questionable|nodata|comm|";
constexpr std::string_view kStateWords =
    "|fault|offline|off|shutdown|none|nil|over|overflow|overload|overrange|ovf|ovr|ovld|ol|under|underflow|underrange|"
    "burnout|open|cal|calib|calibrating|calibration|maint|maintenance|nd|bdl|";
constexpr std::string_view kStatusPhrases =
    "|no data|no value|no reading|no signal|no sample|no result|not available|not connected|not connect|not measured|"
    "out of range|out of service|out of serv|pt created|configure|scan off|n.d|n/d|n/c|";

constexpr std::string_view kMonths =
    "|jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec|january|february|march|april|june|july|august|september|"
    "october|november|december|";
constexpr std::string_view kTimeWords =
    "|t|z|am|pm|utc|gmt|st|nd|rd|th|of|at|mon|tue|wed|thu|fri|sat|sun|monday|tuesday|wednesday|thursday|friday|"
    "saturday|sunday|";

constexpr std::string_view kUnits =
    "|-|s|ms|us|sec|min|h|hr|Hz|kHz|V|mV|kV|VAC|VDC|A|mA|kA|W|kW|MW|Wh|kWh|MWh|VA|kVA|var|kvar|kVarh|ohm|Ohm|C|F|K|"
    "degC|degF|deg|rad|rpm|RPM|N|kN|Nm|Pa|hPa|kPa|MPa|bar|mbar|psi|m|mm|cm|km|um|in|ft|g|mg|kg|lb|l|L|ml|J|kJ|dB|ppm|"
    "ppb|pct|percent|unit|units|Unit|Units|Volts|Amps|Deg C|unitless|";

// Calls visit(run) for each run of digits or of letters, and for each other byte.
template <class Visit>
void for_each_token(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const char* end = text.begin() + 1;
    if (is_digit(text[0])) end = std::ranges::find_if_not(text, is_digit);
    if (is_letter(text[0])) end = std::ranges::find_if_not(text, is_letter);
    visit(std::string_view(text.begin(), end));
    text = {end, text.end()};
  }
}

bool is_missing_marker(std::string_view folded) {
  if (folded.size() > 1 && (folded[0] == '-' || folded[0] == '+')) folded.remove_prefix(1);
  return is_listed(kMissingMarkers, folded);
}

bool is_status(std::string_view folded) {
  if (folded.find_first_not_of("-?.*#") == std::string_view::npos) return true;
  if (is_listed("|\u2013|\u2014|\u2212|", folded) || is_listed(kStatusPhrases, folded)) return true;
  int words = 0;
  bool status = false, digits = false;
  for_each_token(folded, [&](std::string_view token) {
    digits |= is_digit(token[0]);
    if (!is_letter(token[0])) return;
    ++words;
    status |= is_listed(kFailureWords, token) || is_listed(kStateWords, token);
  });
  // "Err 12" carries a code, but "over 100" is a reading.
  return status && words <= 4 && (!digits || folded.starts_with("err") || folded.starts_with("fault"));
}

// Judges by the text's shape alone. Nothing is parsed here, so it does not matter which number is the day.
bool is_time(std::string_view folded) {
  std::string shape;  // Runs of one or two digits are 'd', of four 'Y', of eight 'D', others 'n'; a month is 'M'.
  int other_words = 0;
  for_each_token(folded, [&](std::string_view token) {
    if (is_digit(token[0])) {
      shape += token.size() <= 2 ? 'd' : token.size() == 4 ? 'Y' : token.size() == 8 ? 'D' : 'n';
    } else if (!is_letter(token[0])) {
      shape += token[0];
    } else if (is_listed(kMonths, token)) {
      shape += 'M';
    } else if (is_listed(kTimeWords, token)) {
      shape += ' ';
    } else {
      shape += '?';
      ++other_words;
    }
  });
  const auto has = [&](std::string_view part) { return shape.find(part) != std::string::npos; };
  if (has("d:d")) return other_words <= (has("Y") ? 2 : 0);  // After a date, two words may name a time zone.
  if (other_words > 0) return false;
  if (has("M")) return has("d") || has("Y");
  return has("Y\u5e74d") ||
         is_listed("|Y-d-d|Y/d/d|Y.d.d|d-d-Y|d/d/Y|d.d.Y|d-d-d|d/d/d|d.d.d|Y-d|Y/d|d/Y|D n|D Y|D-n|D-Y|D:n|D:Y|D:d|",
                   trim(shape));
}

bool is_quantity(std::string_view folded) {
  const char* first = std::ranges::find_if(folded, is_digit);
  const std::string_view before(folded.begin(), first);
  if (first == folded.end() || before.starts_with('#') || std::ranges::any_of(before, is_letter)) return false;
  const std::string_view rest(first, folded.end());
  const std::size_t end = std::min(rest.find_first_not_of("0123456789.,' "), rest.size());
  const std::string_view unit = rest.substr(end);
  const std::string_view number = rest.substr(0, rest.find_last_of("0123456789", end) + 1);
  return is_number(number) && unit.size() <= 10 && unit.find_first_of("01456789") == std::string_view::npos &&
         !(unit.starts_with('-') && unit.size() > 1);
}

}  // namespace

std::vector<double> numbers_among(const std::vector<std::string>& texts) {
  std::vector<double> numbers;
  for (const std::string& text : texts) {
    std::optional<double> number = parse_number(trim(text), '.');
    if (!number) number = parse_number(trim(text), ',');
    if (number && std::isfinite(*number)) numbers.push_back(*number);
  }
  return numbers;
}

CellClassifier::CellClassifier(const std::vector<std::string>& na) : na_numbers_(numbers_among(na)) {
  for (const std::string& text : na) na_words_.push_back(normalized(text));
}

bool CellClassifier::is_missing_word(std::string_view text) const {
  return !na_words_.empty() && std::ranges::find(na_words_, normalized(text)) != na_words_.end();
}

CellKind CellClassifier::classify(std::string_view text) const {
  constexpr std::size_t kMaxShortBytes = 64;
  if (text.empty()) return CellKind::kMissing;
  if (is_number(text)) return CellKind::kNumber;
  if (is_missing_word(text)) return CellKind::kMissing;
  if (text.size() > kMaxShortBytes) return CellKind::kText;
  const std::string folded = normalized(text);
  if (std::ranges::any_of(folded, is_digit) && is_time(folded)) return CellKind::kTime;
  if (folded == "true" || folded == "false") return CellKind::kBoolean;
  if (is_missing_marker(folded) || is_spreadsheet_error(text)) return CellKind::kMissing;
  if (is_status(folded)) return CellKind::kStatus;
  return is_quantity(folded) ? CellKind::kQuantity : CellKind::kText;
}

bool is_state(std::string_view text) {
  const std::string folded = normalized(text);
  bool state = false, failure = is_listed(kStatusPhrases, folded);
  for_each_token(folded, [&](std::string_view token) {
    state |= is_listed(kStateWords, token);
    failure |= is_listed(kFailureWords, token);
  });
  return state && !failure;
}

bool is_spreadsheet_error(std::string_view text) {
  if (text.size() < 3 || text[0] != '#' || text.find(' ') != std::string_view::npos) return false;
  return text.ends_with('!') || text.ends_with('?') || text.find_first_not_of('#') == std::string_view::npos ||
         is_listed("|#n/a|#na|#nv|#n/d|#n/b|", normalized(text));
}

bool looks_like_unit(std::string_view text) {
  return is_listed(kUnits, text) || text.starts_with('[') || text.starts_with('(') || text.starts_with('%') ||
         text.starts_with("\u00b0") || text.starts_with("\u00b5") ||
         (text.size() <= 7 && text.find('/') != std::string_view::npos);
}

}  // namespace mlptrain
