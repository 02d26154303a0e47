// What the log costs and how it fails. tests/readers checks its content with TensorBoard itself.
#include "report/tensorboard.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

class TensorBoard : public testing::Test {
 protected:
  TensorBoard() { fs::create_directory(folder); }
  ~TensorBoard() override { fs::remove_all(folder); }

  [[nodiscard]] std::uintmax_t log_bytes() const { return fs::directory_iterator(folder)->file_size(); }

  fs::path folder = testing::TempDir() + "tensorboard-" + std::to_string(getpid());
  std::vector<EpochRecord> epochs = std::vector<EpochRecord>(200, {2, 3, 0});
};

TEST_F(TensorBoard, LateEpochsAreWrittenAtOnceAndTakeNoMoreRoomThanEarlyOnes) {
  TensorBoardWriter log(folder);
  const auto growth = [&] {
    const std::uintmax_t before = log_bytes();
    log.add_epochs(epochs);
    return log_bytes() - before;
  };
  growth();  // Steps below 128 take a byte less.
  const std::uintmax_t early = growth();
  EXPECT_GT(early, 0U);
  for (int chunk = 2; chunk < 50; ++chunk) EXPECT_EQ(growth(), early);
}

TEST_F(TensorBoard, AFailedWriteLeavesWholeRecordsAndSaysWhy) {
  TensorBoardWriter log(folder);
  log.add_epochs(epochs);
  const std::uintmax_t whole = log_bytes();

  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight = {whole + 7, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  log.add_epochs(epochs);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  log.add_epochs(epochs);  // It would be numbered rightly, but follow a gap.
  EXPECT_EQ(log_bytes(), whole);
  EXPECT_NE(log.failure().find("File too large"), std::string::npos);
}

TEST_F(TensorBoard, GoesOnAfterARecordThatWasCutShort) {
  const std::uintmax_t empty = (TensorBoardWriter(folder), log_bytes());
  TensorBoardWriter(folder).add_epochs(epochs);
  const std::uintmax_t whole = log_bytes();
  fs::resize_file(fs::directory_iterator(folder)->path(), whole - 5);
  const TensorBoardWriter again(folder, epochs);
  EXPECT_GT(log_bytes(), whole);
  EXPECT_LT(log_bytes(), whole + empty) << "only the last epoch and a restart are added";
}

TEST_F(TensorBoard, KeepsOneLogOfItsOwnAndLeavesOthers) {
  const fs::path other = folder / "events.out.tfevents.1700000000.host";
  std::ofstream(other) << "from a script";
  TensorBoardWriter(folder).add_epochs(epochs);
  const TensorBoardWriter again(folder);
  EXPECT_TRUE(fs::exists(other));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

}  // namespace
}  // namespace mlptrain
