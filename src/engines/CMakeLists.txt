add_subdirectory(host)
add_subdirectory(reference)
add_subdirectory(cpu)

add_library(mlptrain_engines STATIC backend.cpp device.cpp mixed_engine.cpp ../cuda/cards.cpp)
target_link_libraries(mlptrain_engines PUBLIC mlptrain_core mlptrain_cpu mlptrain_reference)
if(MLPTRAIN_HAS_CUDA)
  target_sources(mlptrain_engines PRIVATE ${MLPTRAIN_GPU_SOURCES} ../cuda/shared_library.cpp)
  set_source_files_properties(../cuda/survey.cpp PROPERTIES COMPILE_DEFINITIONS
    "MLPTRAIN_CUDA_CODE=\"${MLPTRAIN_CUDA_CODE}\";MLPTRAIN_NVCC_VERSION=\"${CMAKE_CUDA_COMPILER_VERSION}\"")
  target_link_libraries(mlptrain_engines PRIVATE mlptrain_kernels ${CMAKE_DL_LIBS})
else()
  target_sources(mlptrain_engines PRIVATE no_gpu.cpp)
endif()
