#include <cmath>
#include <cstdio>
#include <mlptrain/mlptrain.hpp>

int main() {
  std::vector<double> x, y;  // Two features a row, and one target.
  for (int row = 0; row < 2000; ++row) {
    const double speed = 1000 + row, load = std::fmod(0.618 * row, 1);
    x.insert(x.end(), {speed, load});
    y.push_back(2 + speed * load / 100);
  }
  mlptrain::Regressor::tune({x, 2}, {y, 1}, {.time_limit = 3}).save("amps.safetensors");

  const auto model = mlptrain::Regressor::load("amps.safetensors");
  const std::vector<double> query = {2000, 0.5};
  const double amps = model.predict({query, 2})[0];
  std::printf("predicted %.2f amps; the formula gives 12\n", amps);
  return std::abs(amps - 12) < 0.5 ? 0 : 1;
}
