find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

add_library(
  mlptrain_data STATIC
  # Finding the table.
  line_reader.cpp record_reader.cpp header.cpp layout.cpp row_reader.cpp
  # Typing the columns.
  words.cpp number.cpp cell.cpp column_names.cpp table_reader.cpp column_type.cpp schema.cpp schema_fit.cpp
  # Encoding.
  split.cpp encoder.cpp advice.cpp batch_reader.cpp training_set.cpp)
target_link_libraries(mlptrain_data PUBLIC mlptrain_core PRIVATE ZLIB::ZLIB ${CSV_LIBRARY} ${UTF8PROC_LIBRARY})
set_source_files_properties(words.cpp PROPERTIES COMPILE_OPTIONS -O3) # Vectorises is_ascii.
