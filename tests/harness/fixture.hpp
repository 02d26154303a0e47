#pragma once

#include <gmock/gmock.h>

#include "harness/machine.hpp"
#include "verify/parity.hpp"

namespace mlptrain {

// For tests that change the pretended machine.
class OnMachine : public testing::Test {
 protected:
  void SetUp() override { machine = {}; }
  void TearDown() override { machine = {}; }

  static Problem small_problem(std::int64_t epochs = 2) {
    return make_problem({{3, {8, 8}, 1}, 70, 20, {.epochs = epochs, .batch_size = 40}});
  }

  harness::Machine& machine = harness::machine;
};

template <class Error, class... Texts>
auto throws_saying(Texts... texts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(texts)...));
}

}  // namespace mlptrain
