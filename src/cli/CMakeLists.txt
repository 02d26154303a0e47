find_package(CLI11 REQUIRED)

add_custom_target(mlptrain_version BYPRODUCTS version.cpp VERBATIM COMMENT "Checking the commit"
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/version.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/version.cmake)

add_executable(mlptrain_cli arguments.cpp console.cpp help.cpp main.cpp run_console.cpp signals.cpp state_file.cpp
                            ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_dependencies(mlptrain_cli mlptrain_version)
set_target_properties(mlptrain_cli PROPERTIES OUTPUT_NAME mlptrain RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O0}") # CLI11 compiles in half the time.
target_include_directories(mlptrain_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mlptrain_cli PRIVATE mlptrain_options CLI11::CLI11)

# mlptrain_command(NAME library...): adds NAME_command.cpp. --help lists the commands in this order.
macro(mlptrain_command name)
  target_sources(mlptrain_cli PRIVATE ${name}_command.cpp)
  target_link_libraries(mlptrain_cli PRIVATE ${ARGN})
  string(APPEND commands "MLPTRAIN_COMMAND(${name})\n")
endmacro()

# Training
mlptrain_command(train mlptrain_run)
mlptrain_command(resume mlptrain_run)

# Finding the best model
mlptrain_command(tune mlptrain_run)
mlptrain_command(sweep mlptrain_run)
mlptrain_command(curve mlptrain_run)

# Using a model
mlptrain_command(predict mlptrain_csv mlptrain_predict)
mlptrain_command(eval mlptrain_predict mlptrain_run)

# Reports and exports
mlptrain_command(export mlptrain_export)
mlptrain_command(report mlptrain_report mlptrain_run)

# This machine
mlptrain_command(devices mlptrain_engines)
mlptrain_command(verify mlptrain_verify mlptrain_engines)

file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")
