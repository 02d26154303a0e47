find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(mlptrain_model STATIC calibration.cpp drift.cpp encoding_json.cpp history_state.cpp model.cpp model_file.cpp
                                  quantiles.cpp safetensors.cpp schema_json.cpp scores.cpp)
target_link_libraries(mlptrain_model PUBLIC mlptrain_features PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

# Apart from the rest, so that the readers and their fuzzers build without the engines.
add_library(mlptrain_predict STATIC adaptation.cpp late_results.cpp predictor.cpp row_model.cpp)
target_link_libraries(mlptrain_predict PUBLIC mlptrain_model mlptrain_engines)
