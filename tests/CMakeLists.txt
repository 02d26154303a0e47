find_package(GTest REQUIRED)
include(GoogleTest)

# mlptrain_test(NAME SOURCES file... LIBRARIES target...): a GoogleTest program whose cases CTest lists as NAME.*.
function(mlptrain_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_tests ${ARG_SOURCES})
  target_compile_options(${name}_tests PRIVATE -O0) # The libraries do the work; this halves the build.
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_tests PRIVATE MLPTRAIN_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  target_link_libraries(${name}_tests PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  mlptrain_unity(${name}_tests)
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

add_library(mlptrain_flag_spelling OBJECT flag_spelling.cpp)
target_link_libraries(mlptrain_flag_spelling PRIVATE mlptrain_core)

add_subdirectory(api)
add_subdirectory(cli)
add_subdirectory(cmake)
add_subdirectory(core)
add_subdirectory(cpu)
add_subdirectory(data)
add_subdirectory(fuzz)
add_subdirectory(reference)
add_subdirectory(report)
add_subdirectory(fit)
add_subdirectory(engines)
add_subdirectory(harness)
add_subdirectory(run)

