find_package(PNG REQUIRED)

mlptrain_test(report SOURCES analysis_test.cpp drawing_test.cpp tensorboard_test.cpp transform_test.cpp
              LIBRARIES mlptrain_report mlptrain_export mlptrain_engines PNG::PNG)
