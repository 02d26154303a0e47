add_library(mlptrain_features STATIC advice.cpp bins.cpp calendar.cpp column_fit.cpp encoder.cpp history.cpp log_advice.cpp
                                     schema.cpp schema_fit.cpp span_subset.cpp training_set.cpp)
target_link_libraries(mlptrain_features PUBLIC mlptrain_split)
# These flags let the compiler vectorise the averages, whose loop chooses between values.
set_source_files_properties(history.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O3};-fno-trapping-math")
