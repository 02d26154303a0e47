add_test(NAME cmake.cuda COMMAND ${MLPTRAIN_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_cuda.py)
set_tests_properties(cmake.cuda PROPERTIES ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
