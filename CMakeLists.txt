cmake_minimum_required(VERSION 3.22)

# CMake would put -O3 in the Release flags, where it could not be told from a level that the user chose.
get_property(origin CACHE CMAKE_CXX_FLAGS_RELEASE PROPERTY HELPSTRING)
if(NOT DEFINED CMAKE_CXX_FLAGS_RELEASE
   OR (origin MATCHES "^Flags used by" AND CMAKE_CXX_FLAGS_RELEASE STREQUAL "-O3 -DNDEBUG"))
  set(CMAKE_CXX_FLAGS_RELEASE -DNDEBUG)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}" CACHE STRING
    "Release flags; with no -O, the project's own levels apply" FORCE)

project(mlptrain VERSION 0.2.0 DESCRIPTION "A fast trainer for small MLP regressors" LANGUAGES CXX)

option(MLPTRAIN_CUDA "Build the GPU engines when a CUDA toolkit is found" ON)
option(MLPTRAIN_TESTS "Build the tests" OFF)
option(MLPTRAIN_BENCH "Build the benchmark's programs" OFF)
option(MLPTRAIN_WERROR "Treat compiler warnings as errors" OFF)

if(SKBUILD) # pip cannot install system packages.
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/deps --list build OUTPUT_VARIABLE missing ERROR_QUIET)
  if(missing)
    message(WARNING "mlptrain: if this build fails, install what is missing: sudo apt-get install ${missing}")
  endif()
endif()

include(cmake/compiler.cmake)
include(cmake/cuda.cmake)

add_subdirectory(src)
if(MLPTRAIN_HAS_CUDA)
  add_subdirectory(kernels)
endif()
if(NOT SKBUILD) # src/python lays out the wheel.
  include(cmake/install.cmake)
endif()

if(MLPTRAIN_BENCH)
  add_subdirectory(bench)
endif()

if(MLPTRAIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
