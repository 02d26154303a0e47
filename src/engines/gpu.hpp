// What the rest of the program needs of the GPU engines. A CPU-only build links no_gpu.cpp instead.
#pragma once

#include <memory>
#include <string>

#include "engines/backend.hpp"

namespace mlptrain {

// Returns the reason that the fused engine cannot train this shape on the card, or an empty string if it can.
std::string fused_obstacle(const Gpu& gpu, const Shape& shape);

// What the user should know of how the fused engine will train this shape on the card, or empty.
std::string fused_notice(const Gpu& gpu, const Shape& shape);

// Makes the card's context, which all threads share. A failure is ignored here, since upload will report it.
void make_context(const Gpu& gpu) noexcept;

std::unique_ptr<ResidentData> upload(const Gpu& gpu, const Dataset& data);

}  // namespace mlptrain
