add_subdirectory(core)
add_subdirectory(engines)
add_subdirectory(table)
add_subdirectory(split)
add_subdirectory(features)
add_subdirectory(model)
add_subdirectory(fit)
add_subdirectory(api)

add_subdirectory(csv)
add_subdirectory(export)
add_subdirectory(verify)
add_subdirectory(report)
add_subdirectory(options)
add_subdirectory(run)
add_subdirectory(cli)

mlptrain_unity(mlptrain_engines mlptrain_table mlptrain_features mlptrain_model mlptrain_fit mlptrain_api_objects
               mlptrain_csv mlptrain_export mlptrain_verify mlptrain_report mlptrain_options mlptrain_run mlptrain_run_loops
               mlptrain_cli)

if(SKBUILD)
  add_subdirectory(python)
endif()
