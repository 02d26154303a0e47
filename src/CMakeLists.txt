add_subdirectory(core)

