# memlens-translate: the translator with these probes. It has no C library and is never built with sanitizers.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
file(GLOB probes CONFIGURE_DEPENDS *.c)
set(src ${CMAKE_SOURCE_DIR}/src)
file(GLOB simulator CONFIGURE_DEPENDS ${src}/sim/model/*.c)
add_executable(memlens-translate ${probes} ${simulator}
  ${src}/analysis/reuse.c
  ${src}/analysis/sparse.c
  ${src}/cpu/trace_codec.c
)
target_link_libraries(memlens-translate PRIVATE memlens_translator ${ZSTD_ARCHIVE} gcc)
target_link_options(memlens-translate PRIVATE -static-pie -nostdlib -Wl,-z,noexecstack)
set_target_properties(memlens-translate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${MEMLENS_LIB_DIR})
add_dependencies(memlens memlens-translate)
