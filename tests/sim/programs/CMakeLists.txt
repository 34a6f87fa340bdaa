# Programs for the tests of cpu-sim. Their data lies at fixed addresses, so that Valgrind sees the same sets.
add_executable(sim_patterns patterns.c)
target_compile_options(sim_patterns PRIVATE -O1 -g)
target_link_options(sim_patterns PRIVATE -static -pthread)
set_target_properties(sim_patterns PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
