#pragma once

#include <string>

namespace mlptrain {

struct Png {
  int width = 0, height = 0;
  std::string bytes;
};

}  // namespace mlptrain
