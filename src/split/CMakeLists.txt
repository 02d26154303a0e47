add_library(mlptrain_split STATIC auto_split.cpp resemblance.cpp row_order.cpp split.cpp trained_rows.cpp units.cpp)
target_link_libraries(mlptrain_split PUBLIC mlptrain_table)
