# The translator, with no opinion on what is measured. src/cpu/probes makes a program of it.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

# Zydis comes only as a shared library, which the translator maps itself from its own folder.
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
file(REAL_PATH ${ZYDIS_LIBRARY} zydis_file)
configure_file(${zydis_file} ${MEMLENS_LIB_DIR}/libZydis.so COPYONLY)

file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
add_library(memlens_translator STATIC ${sources})
target_compile_definitions(memlens_translator PRIVATE ZYDIS_FILE_NAME="libZydis.so")
# Only SSE registers are saved around its code, so it must not be built for AVX.
set(options -O2 -fPIE -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE -fcf-protection=none -fno-math-errno
            -fno-strict-aliasing -mno-avx -mpopcnt -mbmi2)
target_compile_options(memlens_translator PUBLIC "$<$<COMPILE_LANGUAGE:C>:${options}>")
target_link_options(memlens_translator INTERFACE -Wl,--undefined=_start)
set_source_files_properties(text.c memory.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
