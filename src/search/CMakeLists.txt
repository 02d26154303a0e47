find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(mlptrain_search STATIC
  curve.cpp folds.cpp launcher.cpp leaderboard.cpp sweep.cpp search_json.cpp sweep_folder.cpp sweep_options.cpp
  sweep_page.cpp trial_group.cpp tune.cpp tune_budget.cpp tune_final.cpp tune_options.cpp tune_rounds.cpp
  tune_space.cpp workbench.cpp)
# The engines do the work. Only folds.cpp visits every row; optimising the rest would double their time to compile.
target_compile_options(mlptrain_search PRIVATE ${MLPTRAIN_O0})
set_source_files_properties(folds.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O2}")
target_link_libraries(mlptrain_search PUBLIC mlptrain_train
                                      PRIVATE mlptrain_export nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB)
