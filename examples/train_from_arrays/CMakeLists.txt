cmake_minimum_required(VERSION 3.22)
project(train_from_arrays LANGUAGES CXX)

find_package(mlptrain 0.1 REQUIRED)
add_executable(train_from_arrays main.cpp)
target_link_libraries(train_from_arrays PRIVATE mlptrain::mlptrain)
