cmake_minimum_required(VERSION 3.22)
project(mlptrain VERSION 0.1.0 DESCRIPTION "A fast trainer for small MLP regressors" LANGUAGES CXX)

option(MLPTRAIN_CUDA "Build the GPU engines when a CUDA toolkit is found" ON)
option(MLPTRAIN_TESTS "Build the tests" OFF)
option(MLPTRAIN_BENCH "Build the benchmark's programs" OFF)
option(MLPTRAIN_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/compiler.cmake)
include(cmake/cuda.cmake)

add_subdirectory(src)
if(MLPTRAIN_HAS_CUDA)
  add_subdirectory(kernels)
endif()
include(cmake/install.cmake)

if(MLPTRAIN_BENCH)
  add_subdirectory(bench)
endif()

if(MLPTRAIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
