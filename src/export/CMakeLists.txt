find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET GLOBAL minizip)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

add_library(mlptrain_export STATIC export.cpp onnx.cpp raw_network.cpp state_dict.cpp)
set_source_files_properties(onnx.cpp PROPERTIES COMPILE_DEFINITIONS MLPTRAIN_VERSION="${PROJECT_VERSION}")
set_source_files_properties(export.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O0}") # A little JSON, which is slow to optimise.
target_include_directories(mlptrain_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(mlptrain_export PUBLIC mlptrain_core mlptrain_model
                                      PRIVATE mlptrain_engines nlohmann_json::nlohmann_json PkgConfig::MINIZIP)
