add_executable(signal-relay main.c)
set_target_properties(signal-relay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${MEMLENS_LIB_DIR})
add_dependencies(memlens signal-relay)
