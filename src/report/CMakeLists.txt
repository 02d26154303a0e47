find_package(Boost REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

add_library(mlptrain_report STATIC tensorboard.cpp)
target_include_directories(mlptrain_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(mlptrain_report PUBLIC mlptrain_core PRIVATE Boost::headers)
