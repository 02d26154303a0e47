# The sources of the GPU code. The tests' host harness compiles the same lists, with or without a toolkit.
set(MLPTRAIN_KERNEL_SOURCES fused/fused.cu common/begin_chunk.cu common/dense.cu deep/deep.cu layers/backward.cu layers/forward.cu
                            layers/update.cu)
list(TRANSFORM MLPTRAIN_KERNEL_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/kernels/)
set(MLPTRAIN_GPU_SOURCES
    cuda/architecture.cpp cuda/blas.cpp cuda/error.cpp cuda/owners.cpp cuda/survey.cpp engines/cublas/cublas_engine.cpp
    engines/fused/check.cpp engines/fused/deep_engine.cpp engines/fused/fused_engine.cpp engines/gpu/gpu_data.cpp
    engines/gpu/gpu_engine.cpp engines/gpu/graph_engine.cpp)
list(TRANSFORM MLPTRAIN_GPU_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)

# Sets MLPTRAIN_HAS_CUDA, and enables the language when there is a usable toolkit.
include(${CMAKE_CURRENT_LIST_DIR}/cuda_toolkit.cmake)
set(MLPTRAIN_HAS_CUDA OFF)
if(MLPTRAIN_CUDA)
  mlptrain_find_cards(cards driver)
  mlptrain_select_toolkit("${cards}" "${driver}")
endif()
if(NOT MLPTRAIN_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "mlptrain: no CUDA toolkit in use; this is a CPU-only build")
  return()
endif()

set(MLPTRAIN_HAS_CUDA ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
find_package(CUDAToolkit 12 REQUIRED)

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
endif()
mlptrain_known_architectures(known ${CMAKE_CUDA_COMPILER})
# Not named `architectures`: enable_language reads a variable of that name in CMake 3.22.
mlptrain_choose_architectures(MLPTRAIN_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" "${known}" "${cards}")
mlptrain_describe_code(MLPTRAIN_CUDA_CODE "${MLPTRAIN_ARCHITECTURES}")
message(STATUS "mlptrain: CUDA ${CUDAToolkit_VERSION} (${CMAKE_CUDA_COMPILER}), for ${MLPTRAIN_CUDA_CODE}")

# Older releases of CMake refuse "90a" while they test the compiler, although they can build for it.
set(CMAKE_CUDA_ARCHITECTURES 80)
enable_language(CUDA)
set(CMAKE_CUDA_ARCHITECTURES ${MLPTRAIN_ARCHITECTURES})
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets>) # CUDA 12 warns about sm_70.
if(CMAKE_VERSION VERSION_LESS 3.25.2) # Earlier ones do not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
