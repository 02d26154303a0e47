# libmlptrain, with the headers in include/. Until 1.0, a new minor version may need its users to be compiled again.
add_library(mlptrain SHARED regressor.cpp)
add_library(mlptrain::mlptrain ALIAS mlptrain)
set_target_properties(mlptrain PROPERTIES VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(mlptrain PUBLIC cxx_std_20)
target_include_directories(mlptrain PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(mlptrain PRIVATE mlptrain_train)
target_link_options(mlptrain PRIVATE LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
