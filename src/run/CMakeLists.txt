find_package(nlohmann_json REQUIRED)

# Only these files visit every weight, epoch or row. Optimising the rest would double their time to compile.
add_library(mlptrain_run_loops OBJECT checkpoint.cpp loss_archive.cpp metrics_file.cpp plan_json.cpp results.cpp)
target_compile_options(mlptrain_run_loops PRIVATE ${MLPTRAIN_O1})
target_link_libraries(mlptrain_run_loops PRIVATE mlptrain_core nlohmann_json::nlohmann_json)

add_library(mlptrain_run STATIC
  curve.cpp evaluation.cpp folder_claim.cpp initial_model.cpp launcher.cpp migration.cpp options.cpp run_folder.cpp summary.cpp
  train.cpp tune.cpp leaderboard.cpp trial_group.cpp sweep.cpp sweep_folder.cpp sweep_json.cpp sweep_options.cpp
  sweep_page.cpp $<TARGET_OBJECTS:mlptrain_run_loops>)
target_compile_options(mlptrain_run PRIVATE ${MLPTRAIN_O0})
target_link_libraries(mlptrain_run PUBLIC mlptrain_csv mlptrain_fit mlptrain_options mlptrain_report
                                   PRIVATE mlptrain_export mlptrain_predict nlohmann_json::nlohmann_json)
