find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(mlptrain_train STATIC checkpoint.cpp folder_claim.cpp history_archive.cpp loading.cpp metrics_file.cpp options.cpp outcome.cpp resume.cpp run_folder.cpp
                                  session.cpp start.cpp summary.cpp trainer.cpp)
target_compile_options(mlptrain_train PRIVATE ${MLPTRAIN_O1}) # The engines do the work.
target_link_libraries(mlptrain_train PUBLIC mlptrain_csv mlptrain_engines mlptrain_model mlptrain_options mlptrain_report
                                     PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
