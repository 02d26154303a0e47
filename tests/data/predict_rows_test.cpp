// Reading for a trained model: one row for each data row, read as the training file was.
#include <gmock/gmock.h>

#include "data/loading.hpp"

namespace mlptrain {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(PredictRows, ARowOfMissingCellsIsARow) {
  const TrainingSet set = load_text("a,b,y\n1,10,5\n,,\n3,30,6\n");
  EXPECT_THAT(set.source_rows, ElementsAre(1, 3));
  EXPECT_EQ(set.dropped_rows, 1);
  EXPECT_THAT(predict_inputs("a,b\n,\n5,6\n\n-,-\n7,8\n,\n", set.schema), ElementsAre(2, 20, 5, 6, 2, 20, 7, 8, 2, 20));
  EXPECT_THAT(predict_inputs("a,b\n-,-\n5,-\n", set.schema), ElementsAre(2, 20, 5, 20));
}

TEST(PredictRows, InOneColumnAnEmptyLineIsARow) {
  const Schema schema = load_text("a,y\n1,5\n3,6\n").schema;
  EXPECT_THAT(predict_inputs("a\n5\n\n7\n\"\"\n\n", schema), ElementsAre(5, 2, 7, 2));
  EXPECT_THAT(predict_inputs("a\r\r\n5\r\r\n7\r\r\n", schema), ElementsAre(5, 7));
}

TEST(PredictRows, ALevelIsDataWhateverItResembles) {
  const Schema schema = load_text("m,a,y\nTotal,1,5\n# 1,2,6\n7,3,4\nTotal,4,3\n# 1,5,1\n").schema;
  ASSERT_THAT(schema.features[0].levels, ElementsAre("# 1", "7", "Total"));
  EXPECT_THAT(predict_inputs("m,a\n7,1\n7,2\n7,3\n# 1,4\nTotal,10\n", schema),
              ElementsAre(0, 1, 0, 1, 0, 1, 0, 2, 0, 1, 0, 3, 1, 0, 0, 4, 0, 0, 1, 10));
}

TEST(PredictRows, AFileWithNoHeaderHasTheTrainingFilesColumnsOrAllButTheTargets) {
  DataOptions options = plain_options();
  options.targets = {"column1"};
  const Schema schema = load_text("9.5,1.5,2.5,1\n8.5,3.5,4.5,1\n", options).schema;
  EXPECT_THAT(predict_inputs("7,5,6,1\n", schema), ElementsAre(5, 6));
  EXPECT_THAT(predict_inputs("5,6,1\n", schema), ElementsAre(5, 6));
  EXPECT_THAT(predict_inputs("1,2,3,4\n9,5,6,1\n8,7,1,1\n4,0,0,1\n", schema), ElementsAre(2, 3, 5, 6, 7, 1, 0, 0));
  EXPECT_THAT([&] { predict_inputs("0,7,5,6,1\n", schema); },
              ThrowsMessage<InputError>(HasSubstr("has 5 columns and no header, but the model was trained on 4")));
}

TEST(PredictRows, RowsThatEndBeforeANeededColumnAreRefused) {
  const Schema schema = load_text("a,b,c,y\n1,2,3,4\n5,6,7,8\n").schema;
  EXPECT_THAT([&] { predict_inputs("a,b,c\n1,2\n3,4\n5,6\n", schema); },
              ThrowsMessage<InputError>(HasSubstr("end before column \"c\"")));
}

TEST(PredictRows, TheTrainingFilesMarkDecidesWhereTheFileDoesNot) {
  const Schema schema = load_text("rpm\tload\ty\n1.500\t2,5\t1\n980\t6,101\t2\n").schema;
  EXPECT_THAT(predict_inputs("rpm\tload\n1.500\t6,101\n", schema), ElementsAre(1500, 6.101F));
  EXPECT_THAT(predict_inputs("rpm;load\n980;6,101\n", schema), ElementsAre(980, 6.101F));
  EXPECT_THAT(predict_inputs("rpm,load\n1.500,2.5\n", schema), ElementsAre(1.5, 2.5));
  EXPECT_THAT([&] { predict_inputs("rpm,load\n1.500,2\n", schema); },
              ThrowsMessage<InputError>(HasSubstr("--decimal")));
}

TEST(PredictRows, TheTrainingFilesEncodingHolds) {
  DataOptions options = plain_options();
  options.read.encoding = "WINDOWS-1252";
  const Schema schema = load_text("\260C,y\n1,5\n3,6\n", options).schema;
  EXPECT_THAT(predict_inputs("\260C\n7\n", schema), ElementsAre(7));
}

}  // namespace
}  // namespace mlptrain
