add_executable(gpu_floors gpu_floors.cu)
target_include_directories(gpu_floors PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
target_link_libraries(gpu_floors PRIVATE mlptrain_engines CUDA::cudart)

# Only this rival uses cuDNN; the product never loads it.
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  add_executable(cudnn_step cudnn_pointwise.cpp cudnn_step.cpp)
  target_include_directories(cudnn_step SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
  # Later releases of cuDNN 9 deprecate two attributes that tie a graph to a handle, but the earlier ones need them.
  set_source_files_properties(cudnn_step.cpp PROPERTIES COMPILE_DEFINITIONS CUDNN_WARN_DEPRECATED)
  target_link_libraries(cudnn_step PRIVATE mlptrain_engines CUDA::cublas CUDA::cudart ${CUDNN_LIBRARY})
else()
  message(STATUS "mlptrain: no cuDNN 9, so the benchmark lacks its libraries-only rival")
endif()

foreach(program gpu_floors cudnn_step)
  if(TARGET ${program})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  endif()
endforeach()
