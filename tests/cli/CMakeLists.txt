# Tests of the program as a whole: each test_AREA.py is the CTest test cli.AREA.
# The system's Python is preferred, because that is where the python3-pytest package puts pytest.
find_program(MLPTRAIN_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB test_files CONFIGURE_DEPENDS test_*.py)
foreach(file ${test_files})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "cli.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${MLPTRAIN_PYTHON} -B -m pytest -q -rs ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "MLPTRAIN=$<TARGET_FILE:mlptrain_cli>" TIMEOUT 600)
endforeach()
