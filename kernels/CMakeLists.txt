add_library(mlptrain_kernels OBJECT ${MLPTRAIN_KERNEL_SOURCES})
target_include_directories(mlptrain_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mlptrain_kernels PUBLIC mlptrain_core CUDA::cudart)
# Line numbers cost no speed, and let compute-sanitizer name the place of a fault.
target_compile_options(mlptrain_kernels PRIVATE -lineinfo -Xfatbin=-compress-all)
