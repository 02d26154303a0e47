add_library(mlptrain_fit STATIC curve.cpp fit.cpp result.cpp spec.cpp trainer.cpp training_data.cpp tune.cpp
                                tune_history.cpp tune_pool.cpp tune_proposals.cpp tune_space.cpp tune_waves.cpp tune_weights.cpp)
target_compile_options(mlptrain_fit PRIVATE ${MLPTRAIN_O1}) # The engines do the work, and this compiles faster.
target_link_libraries(mlptrain_fit PUBLIC mlptrain_engines mlptrain_model)
