find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MINIZIP REQUIRED IMPORTED_TARGET GLOBAL minizip)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

find_path(MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)

add_library(mlptrain_export STATIC c_header.cpp export.cpp graph_check.cpp onnx.cpp onnx_file.cpp probes.cpp
                                   raw_network.cpp state_dict.cpp)
set(header_template ${CMAKE_CURRENT_SOURCE_DIR}/c_header.mustache)
set_source_files_properties(c_header.cpp PROPERTIES OBJECT_DEPENDS ${header_template} SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(mlptrain_export PRIVATE MLPTRAIN_VERSION="${PROJECT_VERSION}"
                                                   MLPTRAIN_HEADER_TEMPLATE="${header_template}")
target_compile_options(mlptrain_export PRIVATE ${MLPTRAIN_O1})
target_include_directories(mlptrain_export SYSTEM PRIVATE ${MUSTACHE_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(mlptrain_export PUBLIC mlptrain_core mlptrain_model
                                      PRIVATE mlptrain_predict nlohmann_json::nlohmann_json PkgConfig::MINIZIP)
