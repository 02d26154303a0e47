mlptrain_test(core SOURCES random_test.cpp text_test.cpp LIBRARIES mlptrain_core)
