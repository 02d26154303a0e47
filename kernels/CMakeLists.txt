add_library(mlptrain_kernels OBJECT ${MLPTRAIN_KERNEL_SOURCES})
target_include_directories(mlptrain_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mlptrain_kernels PUBLIC mlptrain_core CUDA::cudart)
# Line numbers cost no speed, and let compute-sanitizer name the place of a fault.
target_compile_options(mlptrain_kernels PRIVATE -lineinfo -Xfatbin=-compress-all)
# A kernel that spills or needs a stack is a fault, so it fails a build with MLPTRAIN_WERROR.
target_compile_options(mlptrain_kernels PRIVATE -Xptxas=-warn-spills,-warn-lmem-usage)
# Exact division and roots branch to slow paths, and Adam lies between two grid barriers. The fast forms are within two
# units in the last place; subnormals are flushed, as on the CPU.
target_compile_options(mlptrain_kernels PRIVATE --prec-div=false --prec-sqrt=false --ftz=true)
