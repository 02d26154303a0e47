# The kernels and GPU engines, built by the host compiler against the stand-ins here, under AddressSanitizer.
find_package(Boost REQUIRED COMPONENTS context)

set_source_files_properties(${MLPTRAIN_KERNEL_SOURCES} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-Wno-unknown-pragmas;-Wno-sign-compare")
add_library(mlptrain_harness OBJECT half.cpp libraries.cpp ptx.cpp runtime.cpp scheduler.cpp ${MLPTRAIN_KERNEL_SOURCES}
            ${MLPTRAIN_GPU_SOURCES} ${PROJECT_SOURCE_DIR}/src/engines/backend.cpp
            ${PROJECT_SOURCE_DIR}/src/engines/device.cpp ${PROJECT_SOURCE_DIR}/src/engines/mixed_engine.cpp
            ${PROJECT_SOURCE_DIR}/src/cuda/cards.cpp)
target_include_directories(mlptrain_harness BEFORE PRIVATE include ${PROJECT_SOURCE_DIR}/kernels ..)
target_compile_options(mlptrain_harness PRIVATE -O1 -fno-strict-aliasing -fsanitize=address)
target_link_options(mlptrain_harness INTERFACE -fsanitize=address)
target_link_libraries(mlptrain_harness PUBLIC mlptrain_core mlptrain_cpu mlptrain_reference Boost::context)

# The harness's own inner loops. What they do to a kernel's memory goes through memcpy or operands that are checked.
set_source_files_properties(ptx.cpp scheduler.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-sanitize=address;-fno-builtin-memcpy;-fno-builtin-memset")
set_source_files_properties(half.cpp libraries.cpp PROPERTIES COMPILE_OPTIONS -O3)

mlptrain_test(harness SOURCES check_test.cpp device_test.cpp fused_test.cpp mixed_test.cpp residency_test.cpp targets.cpp
              LIBRARIES mlptrain_flag_spelling mlptrain_engine_suite mlptrain_harness mlptrain_verify)
target_include_directories(harness_tests PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
