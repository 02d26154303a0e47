find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
find_package(ZLIB REQUIRED)

mlptrain_test(data SOURCES calibration_test.cpp columns_test.cpp find_table_test.cpp history_test.cpp model_file_test.cpp predict_rows_test.cpp
                           property_test.cpp threads_test.cpp timestamp_test.cpp
              LIBRARIES mlptrain_flag_spelling mlptrain_csv ZLIB::ZLIB mlptrain_model ${RAPIDCHECK_LIBRARY})
