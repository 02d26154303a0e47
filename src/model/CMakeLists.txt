find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(mlptrain_model STATIC evaluation_json.cpp model.cpp model_file.cpp safetensors.cpp scores.cpp)
target_link_libraries(mlptrain_model PUBLIC mlptrain_data PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
