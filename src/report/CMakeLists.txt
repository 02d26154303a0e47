find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DRAWING REQUIRED IMPORTED_TARGET GLOBAL cairo cairo-ft cairo-svg fontconfig freetype2 libpng)
find_path(MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_file(MLPTRAIN_FONT_FILE DejaVuSans.ttf REQUIRED DOC "The font that is built in for plots" PATHS /usr/share/fonts
          PATH_SUFFIXES truetype/dejavu dejavu dejavu-sans-fonts TTF)

add_library(mlptrain_report STATIC
  analysis.cpp canvas.cpp chart.cpp diagnosis.cpp embedded.cpp evaluator.cpp extras.cpp font.cpp linear_fit.cpp page.cpp run_charts.cpp
  run_json.cpp run_page.cpp stored_run.cpp scale.cpp tensorboard.cpp timeline.cpp)
set(page_template ${CMAKE_CURRENT_SOURCE_DIR}/page.html)
set_source_files_properties(embedded.cpp PROPERTIES OBJECT_DEPENDS "${MLPTRAIN_FONT_FILE};${page_template}"
  COMPILE_DEFINITIONS "MLPTRAIN_FONT_FILE=\"${MLPTRAIN_FONT_FILE}\";MLPTRAIN_PAGE_TEMPLATE=\"${page_template}\"")
# These handle a few kilobytes, and optimising them would double their time to compile.
set_source_files_properties(run_json.cpp run_page.cpp PROPERTIES COMPILE_OPTIONS "${MLPTRAIN_O0}")
target_include_directories(mlptrain_report SYSTEM PRIVATE ${MUSTACHE_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(mlptrain_report PUBLIC mlptrain_core mlptrain_model
  PRIVATE mlptrain_csv mlptrain_predict mlptrain_export Eigen3::Eigen nlohmann_json::nlohmann_json PkgConfig::DRAWING)
