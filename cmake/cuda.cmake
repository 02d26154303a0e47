# The GPU code. The tests' host harness compiles the same lists, with or without a toolkit.
set(MLPTRAIN_KERNEL_SOURCES fused/fused.cu common/begin_chunk.cu common/dense.cu layers/backward.cu layers/forward.cu
                            layers/update.cu)
list(TRANSFORM MLPTRAIN_KERNEL_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/kernels/)
set(MLPTRAIN_GPU_SOURCES
    cuda/blas.cpp cuda/error.cpp cuda/owners.cpp cuda/survey.cpp engines/cublas/cublas_engine.cpp
    engines/cublas/network.cpp engines/fused/fused_engine.cpp engines/gpu/gpu_data.cpp engines/gpu/gpu_engine.cpp)
list(TRANSFORM MLPTRAIN_GPU_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)

# Sets MLPTRAIN_HAS_CUDA, and enables the language when there is a toolkit.
set(MLPTRAIN_HAS_CUDA OFF)
if(MLPTRAIN_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDACXX PATHS /usr/local/cuda/bin)
endif()
if(NOT MLPTRAIN_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "mlptrain: no CUDA toolkit in use; this is a CPU-only build")
  return()
endif()

set(MLPTRAIN_HAS_CUDA ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# The libraries must be those of the compiler's own toolkit, where several are installed.
set(CUDAToolkit_NVCC_EXECUTABLE ${CMAKE_CUDA_COMPILER} CACHE FILEPATH "")
find_package(CUDAToolkit 12 REQUIRED)

# Machine code for the two cards that the kernels are tuned for, and PTX from which the driver builds the rest.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  if(CUDAToolkit_VERSION_MAJOR LESS 13)
    set(CMAKE_CUDA_ARCHITECTURES 70-virtual 80-virtual 86-real 90-real)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-virtual 86-real 90-real)
  endif()
endif()
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets>) # CUDA 12 is there for sm_70.
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2) # Earlier ones do not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

# The program is told which cards it has code for.
set(machine_code "")
set(ptx "")
foreach(entry IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(NOT entry MATCHES "^([0-9]+)(-real|-virtual)?$")
    message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES: give numbers such as 86 or 86-real, not \"${entry}\"")
  endif()
  if(NOT CMAKE_MATCH_2 STREQUAL "-virtual")
    string(APPEND machine_code "${CMAKE_MATCH_1},")
  endif()
  if(NOT CMAKE_MATCH_2 STREQUAL "-real")
    string(APPEND ptx "${CMAKE_MATCH_1},")
  endif()
endforeach()
set(MLPTRAIN_GPU_DEFINITIONS MLPTRAIN_MACHINE_CODE=${machine_code} MLPTRAIN_PTX=${ptx})
