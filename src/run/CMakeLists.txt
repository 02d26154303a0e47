find_package(nlohmann_json REQUIRED)

add_library(mlptrain_run STATIC
  checkpoint.cpp curve.cpp evaluation.cpp folder_claim.cpp history_archive.cpp initial_model.cpp launcher.cpp
  leaderboard.cpp metrics_file.cpp options.cpp results.cpp run_folder.cpp summary.cpp sweep.cpp sweep_folder.cpp sweep_json.cpp sweep_options.cpp
  sweep_page.cpp train.cpp trial_group.cpp tune.cpp)
# Only the files listed below visit every weight, epoch or row. Optimising the rest would double their time to compile.
target_compile_options(mlptrain_run PRIVATE ${MLPTRAIN_O0})
set_source_files_properties(checkpoint.cpp evaluation.cpp history_archive.cpp metrics_file.cpp results.cpp
                            PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O1}")
target_link_libraries(mlptrain_run PUBLIC mlptrain_csv mlptrain_fit mlptrain_options mlptrain_report
                                   PRIVATE mlptrain_export mlptrain_predict nlohmann_json::nlohmann_json)
