#include <gtest/gtest.h>

#include "core/text.hpp"

namespace mlptrain {
namespace {

TEST(Text, ControlCharactersBecomeVisible) { EXPECT_EQ(printable("a\x1b[2J\xc2\x9b°\n"), "a\\x1b[2J\\u009b°\n"); }

TEST(Text, CellsCannotBecomeFormulas) {
  EXPECT_EQ(csv_cell("amps"), "amps");
  EXPECT_EQ(csv_cell(" =1+1"), "' =1+1");
  EXPECT_EQ(csv_cell("a;=b \"c\""), "\"a;=b \"\"c\"\"\"");
}

}  // namespace
}  // namespace mlptrain
