find_package(tomlplusplus REQUIRED)

add_library(mlptrain_options STATIC config.cpp flag.cpp shared_flags.cpp)
target_compile_options(mlptrain_options PRIVATE -O1) # Nothing here is hot.
target_link_libraries(mlptrain_options PUBLIC mlptrain_core mlptrain_engines
                                       PRIVATE tomlplusplus::tomlplusplus)
