// Makes the library spell settings as the command line does, for tests that check the program's messages.
#include "core/setting.hpp"
#include "options/spelling.hpp"

namespace {

[[maybe_unused]] const auto kInstalled = mlptrain::setting_speller = mlptrain::spell_as_flag;

}  // namespace
