mlptrain_test(cpu SOURCES engine_test.cpp limits_test.cpp thread_pool_test.cpp
              LIBRARIES mlptrain_cpu mlptrain_reference)

# AVX-512's blocking in AVX2's instructions, for machines that cannot run the real thing.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  mlptrain_cpu_kernels(cpu_tests sixteen_lanes 16 -mavx2 -mfma -Wno-psabi -O1)
endif()

# Only the code that threads share is compiled again for ThreadSanitizer; the libraries supply the rest.
set(instrumented core/thread_pool.cpp engines/cpu/cpu_engine.cpp engines/cpu/layout.cpp engines/cpu/tile.cpp
                 engines/host/host_engine.cpp)
list(TRANSFORM instrumented PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_executable(race_tests race_test.cpp ${instrumented})
mlptrain_cpu_kernels(race_tests instrumented 4 -O1 -g1 -fsanitize=thread)
target_compile_options(race_tests PRIVATE -O0 -g1 -fsanitize=thread)
target_link_options(race_tests PRIVATE -fsanitize=thread)
target_link_libraries(race_tests PRIVATE mlptrain_reference mlptrain_cpu GTest::gtest_main)

# The sanitizer of GCC 11 to 13 cannot start on kernels that randomise 32 bits of an address. Containers may forbid
# setarch.
set(launcher setarch -R)
execute_process(COMMAND ${launcher} true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
if(refused)
  set(launcher "")
endif()
add_test(NAME races.none COMMAND ${launcher} $<TARGET_FILE:race_tests>)
add_test(NAME races.are_seen COMMAND ${launcher} $<TARGET_FILE:race_tests> --gtest_also_run_disabled_tests
                                     --gtest_filter=*DISABLED*)
set_tests_properties(races.are_seen PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
