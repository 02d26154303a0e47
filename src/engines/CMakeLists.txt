add_subdirectory(host)
add_subdirectory(reference)
add_subdirectory(cpu)

add_library(mlptrain_engines STATIC backend.cpp device.cpp no_gpu.cpp)
target_link_libraries(mlptrain_engines PUBLIC mlptrain_core mlptrain_cpu mlptrain_reference)
