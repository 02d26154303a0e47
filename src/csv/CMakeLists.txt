find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_library(mlptrain_csv STATIC block_reader.cpp decimal_marks.cpp files.cpp header.cpp layout.cpp line_reader.cpp
                                live_reader.cpp record_reader.cpp row_reader.cpp table_reader.cpp totals.cpp typed_file.cpp)
target_link_libraries(mlptrain_csv PUBLIC mlptrain_features PRIVATE ZLIB::ZLIB ${CSV_LIBRARY})
