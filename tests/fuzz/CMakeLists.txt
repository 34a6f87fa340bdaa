# fuzz.h describes the harness. The script `run` sets MEMLENS_LIBFUZZER.
add_library(fuzz_command OBJECT ${CMAKE_SOURCE_DIR}/src/cli/main.c)
target_compile_definitions(fuzz_command PRIVATE main=memlens_main)
target_link_libraries(fuzz_command PUBLIC memlens_core)

add_executable(fuzz cubin.c damage.c harness.c imports.c libraries.c runs.c streams.c symbols.c texts.c)
target_link_libraries(fuzz PRIVATE fuzz_command)
foreach(function ZSTD_decompressDCtx madvise g_mapped_file_new g_mapped_file_get_contents g_mapped_file_get_length
                 g_mapped_file_get_bytes g_mapped_file_unref)
  target_link_options(fuzz PRIVATE -Wl,--wrap=${function})
endforeach()

if(MEMLENS_LIBFUZZER)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzz PRIVATE seeded.c)
endif()
