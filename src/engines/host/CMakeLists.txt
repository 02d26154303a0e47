add_library(mlptrain_host STATIC host_engine.cpp)
target_link_libraries(mlptrain_host PUBLIC mlptrain_core)
