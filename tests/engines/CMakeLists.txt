# One suite for every engine. Here it runs on the CPU and on a real card; tests/harness runs it on the host harness.
add_library(mlptrain_engine_suite OBJECT behaviour_test.cpp parity_test.cpp suite.cpp)
target_compile_options(mlptrain_engine_suite PRIVATE -O0)
target_include_directories(mlptrain_engine_suite PRIVATE ..)
target_link_libraries(mlptrain_engine_suite PUBLIC mlptrain_core GTest::gmock)

mlptrain_test(engines SOURCES comparison_test.cpp targets.cpp
              LIBRARIES mlptrain_engine_suite mlptrain_verify mlptrain_engines)
