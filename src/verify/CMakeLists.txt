# It leaves mlptrain_engines for its users to link, since the tests' host harness has its own.
add_library(mlptrain_verify STATIC parity.cpp)
target_link_libraries(mlptrain_verify PUBLIC mlptrain_core mlptrain_reference)
