#include "run/launcher.hpp"

#include <gtest/gtest.h>

#include <map>

#include "core/limits.hpp"
#include "mlptrain/error.hpp"

namespace mlptrain {
namespace {

using Variables = std::map<std::string, std::string>;

Environment environment_of(const Variables& variables) {
  return {[&variables](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; }};
}

std::string text_of(const Shard& shard) { return std::to_string(shard.index) + "/" + std::to_string(shard.count); }

std::string share_under(const Variables& variables) { return text_of(launcher_shard(environment_of(variables))); }

std::string local_under(const Variables& variables) { return text_of(launcher_rank(environment_of(variables)).local); }

Variables array_task(int id, int first, int last, int step, int count) {
  return {{"SLURM_JOB_ID", "7"},
          {"SLURM_PROCID", "0"},
          {"SLURM_ARRAY_TASK_ID", std::to_string(id)},
          {"SLURM_ARRAY_TASK_MIN", std::to_string(first)},
          {"SLURM_ARRAY_TASK_MAX", std::to_string(last)},
          {"SLURM_ARRAY_TASK_STEP", std::to_string(step)},
          {"SLURM_ARRAY_TASK_COUNT", std::to_string(count)}};
}

TEST(Launcher, MpiRanksCountBeforeTheAllocationThatTheyRunIn) {
  const Variables open_mpi = {
      {"OMPI_COMM_WORLD_RANK", "5"},       {"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
      {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}, {"SLURM_PROCID", "0"},         {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(share_under(open_mpi), "5/8");
  EXPECT_EQ(local_under(open_mpi), "1/4");
  const Variables mpich = {{"PMI_RANK", "2"},        {"PMI_SIZE", "3"},     {"MPI_LOCALRANKID", "0"},
                           {"MPI_LOCALNRANKS", "1"}, {"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(share_under(mpich), "2/3");
  EXPECT_EQ(local_under(mpich), "0/1");
}

TEST(Launcher, OnlyAStepOfSeveralTasksSharesTheWork) {
  EXPECT_EQ(share_under({}), "0/1");
  Variables slurm = {{"SLURM_JOB_ID", "7"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_LOCALID", "0"}};
  EXPECT_EQ(share_under(slurm), "0/1") << "a batch script";
  slurm["SLURM_STEP_NUM_TASKS"] = "1";
  EXPECT_EQ(share_under(slurm), "0/1") << "srun -n 1";
  slurm["SLURM_STEP_NUM_TASKS"] = "4";
  EXPECT_EQ(share_under(slurm), "0/4");
  slurm["SLURM_PROCID"] = slurm["PMI_RANK"] = "3";
  slurm.insert({{"SLURM_STEP_NUM_NODES", "2"}, {"PMI_SIZE", "4"}});
  slurm["SLURM_LOCALID"] = "1";
  EXPECT_EQ(share_under(slurm), "3/4");
  EXPECT_EQ(local_under(slurm), "1/2");
  slurm["SLURM_PTY_PORT"] = "40000";
  EXPECT_EQ(share_under(slurm), "3/4") << "srun from an interactive shell";
  slurm["SLURM_PROCID"] = slurm["PMI_RANK"] = "0";
  EXPECT_EQ(share_under(slurm), "0/4") << "its first rank";
  Environment shell = environment_of(slurm);
  shell.has_terminal = true;
  EXPECT_EQ(text_of(launcher_shard(shell)), "0/1") << "the shell of srun -n 4 --pty";
}

TEST(Launcher, RanksDivideTheCpusOfTheJob) {
  Variables variables = {{"OMPI_COMM_WORLD_RANK", "1"}, {"OMPI_COMM_WORLD_SIZE", "2"}};
  Environment environment = environment_of(variables);
  environment.launcher_cpus = 64;
  EXPECT_EQ(cpus_of_rank(environment), std::max(1, static_cast<int>(std::min(64.0, cpu_quota().value_or(64))) / 2));
  variables["SLURM_CPUS_ON_NODE"] = "2";
  EXPECT_EQ(cpus_of_rank(environment), 1);
  variables["SLURM_CPUS_PER_TASK"] = "3";
  EXPECT_EQ(cpus_of_rank(environment), 3);
}

TEST(Launcher, AnArrayMayStartAnywhereAndHaveSteps) {
  EXPECT_EQ(share_under(array_task(1, 1, 4, 1, 4)), "0/4");
  EXPECT_EQ(share_under(array_task(4, 1, 4, 1, 4)), "3/4");
  EXPECT_EQ(share_under(array_task(15, 10, 20, 5, 3)), "1/3");
  EXPECT_EQ(share_under(array_task(9, 9, 9, 1, 1)), "0/1");
  Variables with_ranks = array_task(2, 1, 3, 1, 3);
  with_ranks["SLURM_PROCID"] = "1";
  with_ranks["SLURM_STEP_NUM_TASKS"] = "2";
  EXPECT_EQ(share_under(with_ranks), "4/6");
  EXPECT_THROW(share_under(array_task(3, 1, 7, 1, 3)), InputError) << "--array=1,3,7";
}

TEST(Launcher, NonsenseIsRefused) {
  EXPECT_THROW(share_under({{"PMI_RANK", "2"}, {"PMI_SIZE", "2"}}), InputError);
  EXPECT_THROW(share_under({{"OMPI_COMM_WORLD_RANK", "x"}, {"OMPI_COMM_WORLD_SIZE", "2"}}), InputError);
  for (const char* text : {"2/2", "-1/2", "1", "1/", "/2", "0/0", "0/2/3"})
    EXPECT_THROW(parse_shard(text), InputError) << text;
}

}  // namespace
}  // namespace mlptrain
