// IEEE half precision in software: GCC 11 has no _Float16 on x86.
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>

std::uint16_t harness::round_to_half(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!(std::abs(value) < 65520)) return sign | (std::isnan(value) ? 0x7fff : 0x7c00);
  const int exponent = std::max(static_cast<int>(std::bit_cast<std::uint32_t>(value) >> 23 & 0xff) - 127, -14);
  const auto inverse_step = std::bit_cast<float>((127 + 10 - exponent) << 23);
  return sign | (((exponent + 14) << 10) + std::lrint(std::abs(value) * inverse_step));
}

float harness::widen_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int mantissa = bits & 1023;
  const auto step = std::bit_cast<float>((127 - 25 + std::max(exponent, 1)) << 23);
  const float finite = static_cast<float>(mantissa + (exponent > 0 ? 1024 : 0)) * step;
  const float magnitude = exponent < 31 ? finite : mantissa == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? magnitude : -magnitude;
}
