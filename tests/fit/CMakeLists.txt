mlptrain_test(fit SOURCES budget_test.cpp fit_test.cpp plans_test.cpp trainer_test.cpp LIBRARIES mlptrain_fit)
