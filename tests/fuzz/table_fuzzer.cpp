#include <cstddef>
#include <cstdint>

#include "data/reader_checks.hpp"

// The input's length picks the options, so that plain CSV files serve as seeds.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  mlptrain::DataOptions options;
  const std::size_t choice = size % 16;
  if (choice == 1 || choice == 2) options.targets = {"amps"};
  if (choice == 2) options.features = {"speed", "mode"};
  if (choice == 3) options.read.header_row = size / 16 % 4;
  if (choice == 4) options.read.delimiter = "space";
  if (choice == 5) options.read.decimal = ",";
  if (choice == 6) options.na = {"-999", "x"};
  if (choice == 7) options.read.encoding = size / 16 % 2 == 0 ? "UTF-16" : "WINDOWS-1252";
  options.strict = choice == 8;
  options.split.standardize = choice != 9;
  if (choice == 10) options.read.names = {"a", "b", "amps"};
  if (choice == 11) options.include = {"*e*"};
  options.exact_levels = choice == 12;
  if (choice >= 13) options.history = {{3}, {2}, {}, /*calendar=*/choice == 15};
  if (choice == 14) options.keys.group = "mode";
  if (choice >= 13 && size / 16 % 2 == 0) options.split.kind = mlptrain::SplitKind::kTail;
  mlptrain::check_table_bytes({reinterpret_cast<const char*>(bytes), size}, options);
  return 0;
}
