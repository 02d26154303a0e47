#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/dataset.hpp"
#include "core/member.hpp"
#include "core/shape.hpp"
#include "engines/engine.hpp"

namespace mlptrain {

namespace cpu {
struct Kernels;
}

// Trains in fp32 on at most `threads` threads, the caller's among them. A member's bits depend neither on `threads` nor
// on the other members. `data` must outlive the engine. Throws Error where host memory will not hold it.
std::unique_ptr<Engine> make_cpu_engine(const Dataset& data, const Shape& shape, const std::vector<Member>& members,
                                        int threads);

// Makes the engine with the given SIMD level's kernels instead of the fastest.
std::unique_ptr<Engine> make_cpu_engine(const Dataset& data, const Shape& shape, const std::vector<Member>& members,
                                        int threads, const cpu::Kernels& kernels);

// A RowPredictor writes a network's outputs for the first row of a dataset, whose values may change between calls. Its
// results equal predict_on_cpu's bit for bit, but it packs the weights only once.
using RowPredictor = std::function<void(float* outputs)>;
RowPredictor make_row_predictor(const Dataset& data, const Shape& shape, std::span<const float> weights);

// The network's outputs for these rows, [rows, outputs], without dropout. A row's bits do not depend on the others.
std::vector<float> predict_on_cpu(const Dataset& data, const Shape& shape, std::span<const float> weights,
                                  std::span<const RowIndex> rows, int threads);

}  // namespace mlptrain
