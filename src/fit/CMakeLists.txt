add_library(mlptrain_fit STATIC curve.cpp fit.cpp result.cpp spec.cpp trainer.cpp training_data.cpp tune.cpp
            tune/budget.cpp tune/cost.cpp tune/pool.cpp tune/portfolio.cpp tune/proposals.cpp
            tune/refit.cpp tune/spans.cpp tune/waves.cpp)
target_compile_options(mlptrain_fit PRIVATE ${MLPTRAIN_O1}) # The engines do the work, and this compiles faster.
target_link_libraries(mlptrain_fit PUBLIC mlptrain_engines mlptrain_model)
