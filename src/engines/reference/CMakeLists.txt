find_package(Eigen3 REQUIRED NO_MODULE)

add_library(mlptrain_reference STATIC comparison.cpp problem.cpp reference_engine.cpp)
target_link_libraries(mlptrain_reference PUBLIC mlptrain_host PRIVATE Eigen3::Eigen)
