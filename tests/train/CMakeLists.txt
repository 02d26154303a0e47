mlptrain_test(train SOURCES checkpoint_test.cpp trainer_test.cpp LIBRARIES mlptrain_train)
