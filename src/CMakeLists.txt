add_subdirectory(core)
add_subdirectory(engines)
add_subdirectory(export)
add_subdirectory(data)
add_subdirectory(model)
add_subdirectory(report)

add_subdirectory(options)
add_subdirectory(cli)
