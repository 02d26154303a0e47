mlptrain_test(core SOURCES text_test.cpp LIBRARIES mlptrain_core)
