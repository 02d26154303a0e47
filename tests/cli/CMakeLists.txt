# Tests of the program as a whole: each test_AREA.py is the CTest test cli.AREA.
# The system's Python is preferred, because that is where the python3-pytest package puts pytest.
find_program(MLPTRAIN_PYTHON python3 HINTS /usr/bin REQUIRED)

# conftest.py looks for it beside the program.
add_library(mlptrain_test_shim MODULE shim.cpp)
set_target_properties(mlptrain_test_shim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(mlptrain_test_shim PRIVATE ${CMAKE_DL_LIBS})

file(GLOB test_files CONFIGURE_DEPENDS test_*.py)
foreach(file ${test_files})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "cli.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${MLPTRAIN_PYTHON} -B -m pytest -q -rs ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "MLPTRAIN=$<TARGET_FILE:mlptrain_cli>" TIMEOUT 600)
endforeach()
