#pragma once

#include <stdexcept>

#define MLPTRAIN_API __attribute__((visibility("default")))

namespace mlptrain {

// Every message is meant for the user: it names the cause and, where there is one, the remedy.
struct MLPTRAIN_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Bad options or a bad input file.
struct MLPTRAIN_API InputError : Error {
  using Error::Error;
};

// The GPU cannot be used, or failed.
struct MLPTRAIN_API DeviceError : Error {
  using Error::Error;
};

// The loss stopped being a finite number.
struct MLPTRAIN_API DivergedError : Error {
  using Error::Error;
};

}  // namespace mlptrain
