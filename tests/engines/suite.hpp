#pragma once

#include <gtest/gtest.h>

#include "verify/parity.hpp"

namespace mlptrain {

struct Target {
  std::string name;
  EngineChoice choice;
};

inline void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

std::vector<Target> gpu_targets();

// Each test program defines this: the engines that it runs the suite on.
std::vector<Target> targets();

// Skips where the engine needs a card that this machine lacks.
class EngineTest : public testing::Test {
 protected:
  void use(const Target& target, const Shape& shape);

  // The engine borrows `problem`, and this fixture's upload of it.
  std::unique_ptr<Engine> start(const Problem& problem, std::vector<Member> members = {});

  EngineChoice choice;
  Device device;

 private:
  std::vector<std::unique_ptr<ResidentData>> uploads_;
};

}  // namespace mlptrain
