#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "core/limits.hpp"
#include "core/threads.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

namespace fs = std::filesystem;

TEST(DefaultThreads, LeaveOneCpuFreeAboveTwo) {
  EXPECT_EQ(default_threads("", 1, {}), 1);
  EXPECT_EQ(default_threads("", 2, {}), 2);
  EXPECT_EQ(default_threads("", 3, {}), 2);
  EXPECT_EQ(default_threads("", 64, {}), 63);
}

TEST(DefaultThreads, StayWithinTheQuota) {
  EXPECT_EQ(default_threads("", 64, 0.5), 1);
  EXPECT_EQ(default_threads("", 64, 2.5), 2);
  EXPECT_EQ(default_threads("", 64, 8), 7);
  EXPECT_EQ(default_threads("", 2, 8), 2);
}

TEST(DefaultThreads, ObeyOmpNumThreads) {
  EXPECT_EQ(default_threads("8", 2, 1), 8);
  EXPECT_EQ(default_threads(" 4 ,2", 64, {}), 4);
  for (const char* nonsense : {"0", "-2", "many", "2.5", "99999999999"}) {
    EXPECT_THROW(default_threads(nonsense, 4, {}), InputError) << nonsense;
  }
}

TEST(ResolveThreads, TakesTheFlagThenTheEnvironmentThenTheAffinityMask) {
  setenv("OMP_NUM_THREADS", "5", 1);
  EXPECT_EQ(resolve_threads(3), 3);
  EXPECT_EQ(resolve_threads(0), 5);
  EXPECT_THROW(resolve_threads(-1), InputError);
  unsetenv("OMP_NUM_THREADS");
  std::thread([] {
    cpu_set_t one_cpu{};
    CPU_SET(sched_getcpu(), &one_cpu);
    ASSERT_EQ(sched_setaffinity(0, sizeof one_cpu, &one_cpu), 0);
    EXPECT_EQ(resolve_threads(0), 1);
  }).join();
}

class ControlGroups : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const std::string& path, const char* text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  fs::path root_ = fs::temp_directory_path() / ("mlptrain-limits-" + std::to_string(getpid()));
};

TEST_F(ControlGroups, Version2TakesTheTightestOfTheAncestors) {
  write("proc/self/cgroup", "0::/jobs/job:7/step\n");
  write("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:   8000 kB\n");
  write("sys/fs/cgroup/jobs/job:7/step/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/jobs/job:7/step/memory.max", "max\n");
  EXPECT_FALSE(cpu_quota(root_));
  EXPECT_EQ(available_host_bytes(root_), 8000 * 1024);

  write("sys/fs/cgroup/jobs/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/jobs/job:7/cpu.max", "125000 50000\n");
  write("sys/fs/cgroup/jobs/memory.max", "5000\n");
  write("sys/fs/cgroup/jobs/memory.stat", "anon_thp 1\nanon 1000\nfile 3000\n");
  EXPECT_EQ(cpu_quota(root_), 2.5);
  EXPECT_EQ(available_host_bytes(root_), 4000);
}

TEST_F(ControlGroups, Version1InAContainerThatSeesOnlyItsOwnGroup) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n0::/\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_FALSE(cpu_quota(root_));
  EXPECT_FALSE(available_host_bytes(root_));

  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 500\n");
  EXPECT_EQ(cpu_quota(root_), 3);
  EXPECT_EQ(available_host_bytes(root_), 6500);
}

}  // namespace
}  // namespace mlptrain
