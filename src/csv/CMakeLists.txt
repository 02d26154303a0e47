find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_library(mlptrain_csv STATIC converter.cpp line_reader.cpp record_reader.cpp header.cpp layout.cpp row_reader.cpp block_reader.cpp
                                decimal_marks.cpp totals.cpp column_choice.cpp key_columns.cpp table_reader.cpp files.cpp
                                model_reader.cpp batch_reader.cpp live_reader.cpp load.cpp)
target_link_libraries(mlptrain_csv PUBLIC mlptrain_features PRIVATE ZLIB::ZLIB ${CSV_LIBRARY})
