// The comparisons that judge the engines must themselves be able to fail.
#include <gtest/gtest.h>

#include <cmath>

#include "engines/reference/reference_engine.hpp"
#include "verify/parity.hpp"

namespace mlptrain {
namespace {

TEST(Comparison, NanAndMissingValuesAreInfinitelyWrong) {
  const std::vector<double> expected = {3, 4};
  EXPECT_DOUBLE_EQ(relative_error(std::vector<double>{3, 5}, expected), 0.2);
  EXPECT_EQ(relative_error(std::vector<double>{3, NAN}, expected), INFINITY);
  EXPECT_EQ(relative_error(std::vector<double>{3}, expected), INFINITY);
  EXPECT_EQ(loss_error({{1, NAN, 0}}, {{1, 2, 0}}), INFINITY);
  EXPECT_EQ(loss_error({{1, NAN, 0}}, {{1, NAN, 5}}), 0);
  EXPECT_FALSE((Deviations{0, NAN, 0, 0}.within(tolerances(Precision::kMixed))));
}

TEST(Comparison, TheLoosestTolerancesCatchWrongDropoutMasks) {
  const Problem problem = make_problem({{30, {128, 128}, 1}, 500, 0, {.epochs = 3, .shuffle = false}});
  Member other_masks = problem.member;
  other_masks.settings.seed = 1;
  const auto right = make_reference_engine(problem.data, problem.shape, {problem.member});
  const auto wrong = make_reference_engine(problem.data, problem.shape, {other_masks});
  const MemberState start = right->state(0);
  const Deviations limit = tolerances(Precision::kMixed);
  EXPECT_GT(relative_error(gradient_at(*wrong, start), gradient_at(*right, start)), limit.gradient);
  EXPECT_GT(loss_error(train_to_end(*wrong, 3)[0].epochs, train_to_end(*right, 3)[0].epochs), limit.loss);
}

}  // namespace
}  // namespace mlptrain
