# mlptrain_cpu_kernels(TARGET NAME LANES flag...): adds kernels.cpp to TARGET, compiled as NAME_kernels(). It is always
# at -O2 or above. At a lower level the compiler would emit shared inline functions with instructions that the
# processor may lack, and the linker could pick those copies for the whole program.
function(mlptrain_cpu_kernels target name lanes)
  add_library(${target}_${name} OBJECT ${PROJECT_SOURCE_DIR}/src/engines/cpu/kernels.cpp)
  target_link_libraries(${target}_${name} PRIVATE mlptrain_core)
  target_compile_definitions(${target}_${name} PRIVATE MLPTRAIN_KERNELS=${name}_kernels MLPTRAIN_SIMD_NAME="${name}"
                                                       MLPTRAIN_LANES=${lanes})
  if(NOT MLPTRAIN_USERS_LEVEL MATCHES "-O3")
    target_compile_options(${target}_${name} PRIVATE -O2)
  endif()
  target_compile_options(${target}_${name} PRIVATE -ftree-vectorize -fno-math-errno -ffp-contract=fast ${ARGN})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${name}>)
endfunction()

add_library(mlptrain_cpu STATIC cpu_engine.cpp layout.cpp simd.cpp tile.cpp)
target_link_libraries(mlptrain_cpu PUBLIC mlptrain_host)
mlptrain_cpu_kernels(mlptrain_cpu baseline 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  mlptrain_cpu_kernels(mlptrain_cpu avx2 8 -mavx2 -mfma)
  mlptrain_cpu_kernels(mlptrain_cpu avx512 16 -mavx512f -mfma)
endif()
