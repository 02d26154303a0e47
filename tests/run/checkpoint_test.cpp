#include "run/checkpoint.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <iterator>

#include "mlptrain/error.hpp"
#include "run/metrics_file.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

const Shape kShape = {1, {1}, 1};  // Four parameters.

class Checkpoints : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directory(folder);
    members[0].constants.patience = 1;
    for (MemberRecord& member : members) member.shape = kShape;
  }
  void TearDown() override { fs::remove_all(folder); }

  void train(std::size_t member, int epochs) {
    MemberRecord& record = members[member];
    for (int i = 0; i < epochs; ++i) {
      const auto number = static_cast<double>(++record.cursor.epoch);
      record.loss_curve.push_back({number + 0.1 * static_cast<double>(member), NAN, number / 2});
    }
    record.cursor.step = record.cursor.epoch;
    record.cursor.best_epoch = 1;
    record.cursor.best_loss = 1.0 / 3;
  }

  void save(CheckpointStore& store) {
    store.save(info, members, [&](std::size_t member) {
      ++fetches;
      return MemberState{members[member].cursor, {weight, 2, 3, 4}, {5, 6, 7, 8}, {9, 8, 7, 6}, {5, 4, 3, 2}};
    });
  }

  void expect_histories(const Checkpoint& read) const {
    for (std::size_t i = 0; i < members.size(); ++i) {
      ASSERT_EQ(read.members.at(i).loss_curve.size(), members[i].loss_curve.size());
      for (std::size_t epoch = 0; epoch < members[i].loss_curve.size(); ++epoch) {
        ASSERT_EQ(read.members[i].loss_curve[epoch].train_loss, members[i].loss_curve[epoch].train_loss);
        ASSERT_TRUE(std::isnan(read.members[i].loss_curve[epoch].val_loss));
      }
    }
  }

  static std::string content(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  // Each changed byte and each cut of the file must be refused.
  void expect_damage_is_noticed(const fs::path& file) const {
    const std::string bytes = content(file);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      std::string changed = bytes;
      changed[i] = static_cast<char>(changed[i] ^ 1 << i % 8);
      for (const std::string& damaged : {changed, bytes.substr(0, i)}) {
        fs::remove(file);
        std::ofstream(file, std::ios::binary) << damaged;
        ASSERT_THROW(CheckpointStore(folder).load(), InputError) << file << ", byte " << i;
      }
    }
    std::ofstream(file, std::ios::binary) << bytes;
    EXPECT_TRUE(CheckpointStore(folder).load());
  }

  const fs::path folder = testing::TempDir() + "mlptrain-checkpoints-" + std::to_string(getpid());
  const fs::path latest = folder / "checkpoint.safetensors", archive = folder / kLossArchiveFile;
  CheckpointInfo info = {0xfedcba9876543210, {{"target", R"("crc32":"12345678")"}}, "cpu", "fp32", {.train = 2}};
  std::vector<MemberRecord> members = std::vector<MemberRecord>(2);
  double weight = 0.5;
  int fetches = 0;
};

TEST_F(Checkpoints, ReadBackExactly) {
  train(0, 2);
  train(1, 3);
  std::vector<std::uintmax_t> sizes;
  for (const auto& [precision, value] : {std::pair("fp32", 0.5), std::pair("fp64", 0.1)}) {
    info.precision = precision;
    weight = value;
    CheckpointStore store(folder);
    save(store);
    sizes.push_back(fs::file_size(latest));
    const Checkpoint read = CheckpointStore(folder).load().value();
    EXPECT_EQ(read.data_fingerprint, info.data_fingerprint);
    EXPECT_EQ(read.settings, info.settings);
    EXPECT_EQ(read.seconds.train, 2);
    EXPECT_EQ(read.state(0).weights, (std::vector<double>{value, 2, 3, 4}));
    EXPECT_EQ(read.state(0).best_weights, (std::vector<double>{5, 4, 3, 2}));
    EXPECT_EQ(read.members.at(0).state.cursor.best_loss, 1.0 / 3);
    EXPECT_EQ(read.state(1).second_moment, (std::vector<double>{9, 8, 7, 6}));
    EXPECT_TRUE(read.state(1).best_weights.empty());
    expect_histories(read);
  }
  EXPECT_GE(sizes[1], sizes[0] + sizeof(float) * 7 * 4);
  EXPECT_FALSE(fs::exists(archive));
}

TEST_F(Checkpoints, FetchNothingBeforeTheFirstStep) {
  CheckpointStore store(folder);
  save(store);
  EXPECT_EQ(fetches, 0);
  EXPECT_EQ(store.load().value().members.at(1).state.cursor.step, 0);
}

TEST_F(Checkpoints, StayBoundedAndArchiveEachEpochOnce) {
  CheckpointStore store(folder, 20);
  for (int i = 1; i <= 100; ++i) {
    train(0, 7);
    train(1, 5);
    save(store);
    ASSERT_LT(fs::file_size(latest), 2500U);
    if (i % 10 == 0) {  // A new process takes over.
      store = CheckpointStore(folder, 20);
      expect_histories(store.load().value());
    }
  }
  EXPECT_EQ(fs::file_size(archive), 99U * (7 + 5) * 32);
}

TEST_F(Checkpoints, ThePreviousOneIgnoresWhatWasArchivedAfterIt) {
  CheckpointStore store(folder, 2);
  train(0, 3);
  train(1, 3);
  save(store);
  const std::vector<MemberRecord> earlier = members;
  train(0, 9);
  save(store);
  fs::resize_file(archive, fs::file_size(archive) - 5);

  members = earlier;
  store = CheckpointStore(folder, 2);
  const Checkpoint read = store.load().value();
  EXPECT_NE(read.warning.find(kLossArchiveFile), std::string::npos);
  expect_histories(read);
  train(1, 4);
  save(store);
  expect_histories(CheckpointStore(folder).load().value());
  EXPECT_EQ(fs::file_size(archive), 10U * 32);
}

TEST_F(Checkpoints, NoticeEveryChangedByteAndEveryCut) {
  CheckpointStore store(folder, 2);
  train(0, 3);
  train(1, 1);
  save(store);
  expect_damage_is_noticed(latest);
  expect_damage_is_noticed(archive);
}

TEST_F(Checkpoints, MetricsStayRightWhenTheUserEditsOrLinksThem) {
  const fs::path file = folder / kMetricsFile;
  std::string expected = "epoch,train_loss,val_loss,seconds\n", linked;
  std::vector<EpochRecord> loss_curve;
  MetricsFile metrics(folder);
  for (int epoch = 1; epoch <= 12; ++epoch) {
    loss_curve.push_back({0.5, NAN, 2});
    expected += std::to_string(epoch) + ",0.5,,2\n";
    metrics.update(loss_curve);
    ASSERT_EQ(content(file), expected);
    if (epoch == 3) std::ofstream(file, std::ios::app) << "a note\n";
    if (epoch == 6) fs::remove(file);
    if (epoch == 9) {
      fs::create_hard_link(file, folder / "snapshot.csv");
      linked = expected;
    }
  }
  EXPECT_EQ(content(folder / "snapshot.csv"), linked);
}

}  // namespace
}  // namespace mlptrain
