// The table, the messages and the first error are the same for any number of threads.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include <fstream>
#include <functional>
#include <iterator>

#include "data/loading.hpp"

namespace mlptrain {
namespace {

using testing::HasSubstr;

constexpr int kFileRows = 40'000;  // Over a megabyte, so several blocks.

int reading(int row, int column) { return (row * (7919 + 2 * column) + row / 7 * 31) % 10007; }

// Every fifth note spans three lines, the second of which would pass for a row.
std::string log_with(const std::function<std::string(int)>& before_row) {
  std::string text = "speed,note,slip,amps\r\n";
  for (int row = 0; row < kFileRows; ++row) {
    const char* note = row % 5 == 0 ? "\"a\r\n1,b,2.5,3.5\r\n\"\"c\"\"\"" : row % 5 == 1 ? "\"x, y\"" : "plain";
    const std::string slip = row % 11 == 0 ? "NA" : fmt::format("{:e}", reading(row, 1) / 8.0);
    text += before_row(row) + fmt::format("{},{},{},{}.25\r\n", reading(row, 0), note, slip, reading(row, 2));
  }
  return text;
}

int line_of(int row) { return 2 + row + 2 * ((row + 4) / 5); }

std::string gzipped(const std::string& text) {
  const MemoryFile file("");
  gzFile out = gzopen(file.path().c_str(), "wb1");
  gzwrite(out, text.data(), text.size());
  gzclose(out);
  std::ifstream in(file.path(), std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

TrainingSet load(const MemoryFile& file, int threads) {
  DataOptions options;
  options.paths = {file.path()};
  return load_training_set(options, nullptr, threads);
}

std::string error_with(const MemoryFile& file, int threads) {
  try {
    load(file, threads);
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

TEST(Threads, GiveTheSameSetAndNotes) {
  const std::string text = log_with([](int row) {
    return row % 9000 == 1 ? "speed,note,slip,amps\r\n" : row % 1000 == 2 ? "\r\n# paused\r\n" : "";
  });
  for (const std::string& bytes : {text, gzipped(text)}) {
    const MemoryFile file(bytes);
    const TrainingSet one = load(file, 1);
    ASSERT_EQ(one.data.rows, kFileRows);
    for (int row = 0; row < kFileRows; ++row) ASSERT_EQ(one.actual[row], reading(row, 2) + 0.25) << row;
    EXPECT_THAT(joined(one.notes.facts), HasSubstr("40 blank rows, 40 comment lines, 5 repeated header lines"));
    for (const int threads : {2, 5}) {
      const TrainingSet many = load(file, threads);
      EXPECT_TRUE(many.schema == one.schema && many.data.x == one.data.x && many.data.y == one.data.y);
      EXPECT_EQ(many.fingerprint, one.fingerprint);
      EXPECT_EQ(many.notes.facts, one.notes.facts);
      EXPECT_EQ(many.notes.warnings, one.notes.warnings);
    }
  }
}

TEST(Threads, GiveTheFirstErrorWithItsLine) {
  constexpr int kFirst = 30'001;
  const auto expect_error = [](const std::string& first, const std::string& later, const std::string& message) {
    const MemoryFile file(log_with([&](int row) { return row == kFirst ? first : row == kFirst + 900 ? later : ""; }));
    for (const int threads : {1, 4}) {
      EXPECT_THAT(error_with(file, threads), HasSubstr(fmt::format(":{}: {}", line_of(kFirst), message)));
    }
  };
  expect_error("1,2\n", "\xff\n", "expected 4 columns");
  expect_error("\xff\n", "1,2\n", "this is not UTF-8");
  expect_error("1,a,1O5,2\n", "1,a,oops,2\n", "column \"slip\": expected a number, found \"1O5\"");
}

}  // namespace
}  // namespace mlptrain
