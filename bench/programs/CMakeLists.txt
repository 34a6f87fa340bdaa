# The benchmarks' programs lie in bench/, of the build tree and of the tarball.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
set(packed)
foreach(name matmul chase threads)
  add_executable(workload_${name} ${name}.c)
  target_compile_options(workload_${name} PRIVATE -O2 -g -fno-tree-vectorize)
  target_link_options(workload_${name} PRIVATE -pthread)
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  list(APPEND packed workload_${name})
endforeach()

if(NVTX_HEADERS)
  add_executable(workload_ranges ranges.c)
  target_include_directories(workload_ranges SYSTEM PRIVATE ${NVTX_HEADERS})
  set_target_properties(workload_ranges PROPERTIES OUTPUT_NAME ranges)
  add_executable(audit_speed audit_speed.c)
  target_link_libraries(audit_speed PRIVATE memlens-audit)
  list(APPEND packed workload_ranges audit_speed)
endif()
install(TARGETS ${packed} DESTINATION bench COMPONENT checks EXCLUDE_FROM_ALL)

# Only for a checkout, like the browser that reads its run.
add_executable(series_speed series_speed.c)
target_link_libraries(series_speed PRIVATE memlens_core)
