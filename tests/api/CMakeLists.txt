mlptrain_test(api SOURCES front_ends_test.cpp regressor_test.cpp LIBRARIES mlptrain::mlptrain)
target_compile_definitions(api_tests PRIVATE MLPTRAIN_PROGRAM="$<TARGET_FILE:mlptrain_cli>")
add_dependencies(api_tests mlptrain_cli)

# The example is built against an installed copy by scripts/test-install. Here it is compiled with our warnings.
add_library(example_train_from_arrays OBJECT ${PROJECT_SOURCE_DIR}/examples/train_from_arrays/main.cpp)
target_link_libraries(example_train_from_arrays PRIVATE mlptrain::mlptrain)
