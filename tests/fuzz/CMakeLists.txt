# On its own (see ./run), this builds the readers and their fuzzers with clang's sanitizers.
cmake_minimum_required(VERSION 3.22)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # Among the tests, it only keeps the fuzzers compiling.
  add_library(fuzzers OBJECT model_fuzzer.cpp table_fuzzer.cpp)
  target_compile_options(fuzzers PRIVATE -O0)
  target_include_directories(fuzzers PRIVATE ${root}/tests)
  target_link_libraries(fuzzers PRIVATE mlptrain_csv mlptrain_model)
  return()
endif()

project(mlptrain_fuzzers LANGUAGES CXX)
set(PROJECT_SOURCE_DIR ${root})
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

foreach(part core engines/host table split features csv model)
  add_subdirectory(${root}/src/${part} ${part} EXCLUDE_FROM_ALL)
endforeach()
foreach(reader model table)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
  target_include_directories(${reader}_fuzzer PRIVATE ${root}/tests)
  target_link_libraries(${reader}_fuzzer PRIVATE mlptrain_csv mlptrain_model)
endforeach()
