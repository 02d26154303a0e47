#include "train/checkpoint.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace mlptrain {
namespace {

Checkpoint sample(double weight) {
  Checkpoint checkpoint = {0xfedcba9876543210, {{"target", R"("crc32":"12345678")"}}, "cpu", "fp32", {.train = 2}, {}};
  const Cursor cursor = {7, 2, 1, Status::kStoppedEarly, 0.1, 1.0 / 3, 1};
  checkpoint.members.push_back({{cursor, {weight, 2}, {3, 4}, {5, 6}, {7, 8}}, {{0.1, NAN, 0.5}, {0.2, 0.3, 1}}});
  checkpoint.members.push_back({fresh_state(std::vector<float>{1, 2}), {}});
  return checkpoint;
}

TEST(Checkpoint, ReadsBackExactly) {
  for (const double weight : {0.5, 0.1}) {
    const std::string bytes = encode_checkpoint(sample(weight));
    const Checkpoint read = decode_checkpoint(bytes, "file").value();
    EXPECT_EQ(encode_checkpoint(read), bytes);
    EXPECT_EQ(read.data_fingerprint, 0xfedcba9876543210);
    EXPECT_EQ(read.members.at(0).state.weights, (std::vector<double>{weight, 2}));
    EXPECT_EQ(read.members.at(0).state.cursor.best_loss, 1.0 / 3);
    EXPECT_TRUE(std::isnan(read.members.at(0).history.at(0).val_loss));
    EXPECT_TRUE(read.members.at(1).state.best_weights.empty());
  }
}

TEST(Checkpoint, StoresFp32WhereThatIsExact) {
  const auto size_with = [](double weight) {
    Checkpoint checkpoint;
    const std::vector<double> values(1000, weight);
    checkpoint.members.push_back({{{}, values, values, values, {}}, {}});
    return encode_checkpoint(checkpoint).size();
  };
  EXPECT_LT(size_with(0.5), 13000U);
  EXPECT_GT(size_with(0.1), 24000U);
}

TEST(Checkpoint, NoticesEveryChangedByteAndEveryCut) {
  const std::string bytes = encode_checkpoint(sample(0.5));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] = static_cast<char>(changed[i] ^ 1 << i % 8);
    ASSERT_FALSE(decode_checkpoint(changed, "file")) << "byte " << i;
    ASSERT_FALSE(decode_checkpoint(bytes.substr(0, i), "file")) << "length " << i;
  }
}

}  // namespace
}  // namespace mlptrain
