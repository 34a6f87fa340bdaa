add_executable(traverse traverse.c)
target_compile_options(traverse PRIVATE -O2 -g -fno-tree-vectorize)
set_target_properties(traverse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)
