mlptrain_test(api SOURCES regressor_test.cpp LIBRARIES mlptrain::mlptrain)

# The example is built against an installed copy by scripts/test-install. Here it is compiled with our warnings.
add_library(example_train_from_arrays OBJECT ${PROJECT_SOURCE_DIR}/examples/train_from_arrays/main.cpp)
target_link_libraries(example_train_from_arrays PRIVATE mlptrain::mlptrain)

add_executable(released_example released_example.cpp)
target_link_libraries(released_example PRIVATE mlptrain::mlptrain)
add_test(NAME api.released_example COMMAND released_example)
set_tests_properties(api.released_example PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)
