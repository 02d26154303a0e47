// Runs an ONNX graph on made-up rows before it is written, and compares its answers with the Predictor's.
#pragma once

#include "features/graph.hpp"
#include "model/model.hpp"

namespace mlptrain {

// The largest difference, in standard deviations of the target. It is infinite where the graph overflows.
double worst_graph_error(const Graph& graph, const Model& model, bool named_inputs);

}  // namespace mlptrain
