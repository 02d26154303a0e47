add_library(mlptrain_split STATIC split.cpp)
target_link_libraries(mlptrain_split PUBLIC mlptrain_table)
