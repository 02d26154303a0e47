// C++ and the command give the same model and answers from the same rows. tests/python does the same for Python.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "mlptrain/mlptrain.hpp"

namespace mlptrain {
namespace {

// Eight interleaved machines, a minute apart, with a level, a code for missing and a column to ignore.
class FrontEnds : public testing::Test {
 protected:
  FrontEnds() {
    std::filesystem::create_directory(folder);
    std::ofstream file(folder / "log.csv");
    file << "at,machine,speed,load,note,amps\n";
    for (int row = 0; row < 480; ++row) {
      const int minute = row / 8;
      seconds.push_back(1'710'320'400 + 60 * minute);
      machine.push_back("m" + std::to_string(row % 8));
      speed.push_back(row % 37 == 5 ? -999 : std::round(100 * std::sin(row * row)));
      load.emplace_back(row % 3 == 0 ? "heavy" : "light");
      note.push_back(row * row % 11);
      amps.push_back(std::round(50 * std::sin(row * row) + (row % 3 == 0 ? 30 : 0)));
      file << "2024-03-13 09:" << minute / 10 << minute % 10 << ":00," << machine.back() << ',' << speed.back() << ','
           << load.back() << ',' << note.back() << ',' << amps.back() << '\n';
    }
  }
  ~FrontEnds() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] TableView x() const {
    return {{"at", Timestamps{seconds}}, {"machine", machine}, {"speed", speed}, {"load", load}, {"note", note}};
  }

  void command(const std::string& arguments) const {
    const std::string line =
        "cd '" + folder.string() + "' && '" MLPTRAIN_PROGRAM "' " + arguments + " --device cpu >out 2>err";
    ASSERT_EQ(std::system(line.c_str()), 0) << std::ifstream(folder / "err").rdbuf();  // NOLINT: a fixed command.
  }

  void expect_the_commands_answers(const Regressor& model) const {
    const Predictions ours = model.predict_with_status(x(), 0.5);
    EXPECT_EQ(Regressor::load(folder / "run").predict_table(x()), ours.predicted);
    command("predict --model run --data log.csv --interval 0.5 --status");
    std::ifstream printed(folder / "out");
    std::string line;
    std::getline(printed, line);
    for (std::size_t row = 0; row < amps.size(); ++row) {
      ASSERT_TRUE(std::getline(printed, line));
      std::istringstream cells(line);
      for (const auto* values : {&ours.predicted, &ours.lower, &ours.upper}) {
        std::getline(cells, line, ',');
        EXPECT_EQ(line.empty() ? HUGE_VAL : std::stod(line), std::isnan(values->at(row)) ? HUGE_VAL : values->at(row));
      }
      std::getline(cells, line);
      EXPECT_EQ(line, ours.status.at(row));
    }
    EXPECT_THAT(ours.status.at(5), testing::HasSubstr("filled: speed"));
  }

  static constexpr const char* kShared =
      " --data log.csv --out run --ignore note --na -999 --group machine --history 3 --lags 1";
  const std::filesystem::path folder = testing::TempDir() + "front-ends-" + std::to_string(getpid());
  std::vector<double> seconds, speed, note, amps;
  std::vector<std::string> machine, load;
};

TEST_F(FrontEnds, FitIsTrain) {
  command(std::string("train --hidden 8 --epochs 5 --bs 32 --split tail --calibrate 0.5 --no-shuffle") + kShared);
  const Regressor model = Regressor::fit_table(x(), {{"amps", amps}},
                                               {.hidden = {8},
                                                .epochs = 5,
                                                .batch_size = 32,
                                                .split = "tail",
                                                .test_fraction = 0.2,
                                                .shuffle = false,
                                                .ignore = "note",
                                                .device = "cpu",
                                                .na = "-999",
                                                .calibrate = 0.5,
                                                .log = {.group = "machine", .history = {3}, .lags = {1}}});
  EXPECT_EQ(model.test_score().value().rows, 120);
  expect_the_commands_answers(model);
}

TEST_F(FrontEnds, TuneIsTuneAndMayNameItsTarget) {
  command(std::string("tune --trials 2 --epochs 5 --test-fraction 0") + kShared);
  TableView all = x();
  all.push_back({"amps", amps});
  expect_the_commands_answers(Regressor::tune_table(all, {},
                                                    {.trials = 2,
                                                     .max_epochs = 5,
                                                     .target = "amps",
                                                     .ignore = "note",
                                                     .device = "cpu",
                                                     .na = "-999",
                                                     .log = {.group = "machine", .history = {3}, .lags = {1}}}));
}

TEST_F(FrontEnds, APredictionCountsRowsThatAreNotOkAndRefusesLagsAtAnotherRate) {
  const Regressor model = Regressor::fit_table(
      x(), {{"amps", amps}},
      {.hidden = {4}, .epochs = 1, .device = "cpu", .na = "-999", .log = {.group = "machine", .lags = {1}}});
  std::vector<std::string> warnings;
  (void)model.predict_table(x(), {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_THAT(warnings, testing::Contains(testing::HasSubstr("8 warming up")));
  for (double& time : seconds) time *= 5;
  EXPECT_THROW((void)model.predict_table(x()), InputError);
}

TEST(Stream, GoesOnFromItsLastCallAndFromItsBytes) {
  std::vector<double> x(60);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<double>(i * i));
  const Regressor model =
      Regressor::fit({x}, {x}, {.hidden = {4}, .epochs = 1, .device = "cpu", .log = {.history = {5}, .lags = {2}}});
  const InferenceOptions quiet = {.on_warning = {}};
  EXPECT_THROW((void)model.predict({std::span(x).first(1)}), InputError);
  Stream stream = model.stream();
  std::vector<double> found;
  for (const double& value : x) {
    found.push_back(stream.predict({std::span(&value, 1)}, quiet).front());
    if (found.size() % 7 == 0) stream = model.stream(stream.to_bytes());
  }
  EXPECT_THAT(found, testing::Pointwise(testing::DoubleNear(1e-6), model.predict({x}, quiet)));
}

}  // namespace
}  // namespace mlptrain
