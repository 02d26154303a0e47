find_path(TOML11_INCLUDE_DIR toml.hpp REQUIRED) # toml11. Ubuntu 22.04's package has no CMake files.

add_library(mlptrain_options STATIC config.cpp file_flags.cpp flag.cpp)
target_compile_options(mlptrain_options PRIVATE ${MLPTRAIN_O1}) # Nothing here is hot.
set_source_files_properties(config.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O0}") # toml11 is slow to optimise.
target_include_directories(mlptrain_options SYSTEM PRIVATE ${TOML11_INCLUDE_DIR})
target_link_libraries(mlptrain_options PUBLIC mlptrain_api mlptrain_csv)
