find_package(date REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

add_library(mlptrain_table STATIC cell.cpp cell_identity.cpp column_builder.cpp column_choice.cpp column_names.cpp column_type.cpp
                                  key_columns.cpp keys.cpp missing_codes.cpp number.cpp pivot.cpp row_position.cpp table.cpp time_cells.cpp
                                  time_reader.cpp time_zone.cpp timestamp.cpp view_source.cpp words.cpp workers.cpp)
target_link_libraries(mlptrain_table PUBLIC mlptrain_core PRIVATE date::date-tz ${UTF8PROC_LIBRARY})
set_source_files_properties(words.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O3}") # Vectorises is_ascii.
