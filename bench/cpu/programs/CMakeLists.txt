# Built on request: cmake --build build -t cpu_workloads
add_custom_target(cpu_workloads)
foreach(name matmul chase threads)
  add_executable(workload_${name} EXCLUDE_FROM_ALL ${name}.c)
  target_compile_options(workload_${name} PRIVATE -O2 -g -fno-tree-vectorize)
  target_link_options(workload_${name} PRIVATE -pthread)
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench/cpu)
  add_dependencies(cpu_workloads workload_${name})
endforeach()
