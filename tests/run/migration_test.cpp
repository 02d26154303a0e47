#include "run/migration.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "data/loading.hpp"

namespace mlptrain {
namespace {

using testing::ElementsAre;

TEST(Migration, AStoredRunKeepsTheColumnsThatTheFirstReleaseChose) {
  std::string text = "Hour,m,valve,y\n", as_it_was_read = "m,valve,y\n";
  for (int i = 0; i < 96; ++i) {
    const char* level = i % 4 == 0 ? "b" : "a";
    text += fmt::format("{},{},{},{}\n", i % 24, i % 4 == 1 ? "NA" : level,
                        i % 3 == 0   ? "Off"
                        : i % 3 == 1 ? "1"
                                     : "3",
                        i * i % 101);
    as_it_was_read += fmt::format("{},{},{}\n", level, i % 3 == 0 ? 2 : i % 3 == 1 ? 1 : 3, i * i % 101);
  }
  EXPECT_THAT(load_text(text).schema.input_names(), ElementsAre("Hour", "m=a", "m=b", "m=NA", "valve", "valve=Off"));
  const MemoryFile file(text);
  const TrainingSet stored = load_without_plan({file_sources({file.path()}, {}, 1)}, plain_options(), nullptr,
                                               load_text(as_it_was_read).fingerprint);
  EXPECT_THAT(stored.schema.input_names(), ElementsAre("m=a", "m=b", "valve"));
}

}  // namespace
}  // namespace mlptrain
