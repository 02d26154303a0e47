add_library(mlptrain_data STATIC schema.cpp)
target_link_libraries(mlptrain_data PUBLIC mlptrain_core)
