find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

add_library(
  mlptrain_data STATIC
  # Tables.
  words.cpp number.cpp cell.cpp table.cpp workers.cpp column_builder.cpp column_names.cpp
  # Groups, time and history.
  timestamp.cpp keys.cpp calendar.cpp history.cpp span_subset.cpp log_advice.cpp
  # Typing the columns.
  column_type.cpp row_position.cpp column_fit.cpp schema.cpp schema_fit.cpp
  # Encoding.
  split.cpp encoder.cpp bins.cpp advice.cpp training_set.cpp)
target_link_libraries(mlptrain_data PUBLIC mlptrain_core PRIVATE ${UTF8PROC_LIBRARY})
set_source_files_properties(words.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O3}") # Vectorises is_ascii.
set_source_files_properties(history.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O3};-fno-trapping-math") # And its selects.
