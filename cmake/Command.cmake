# memlens_core is everything that runs in the command, and what the C tests link.
find_package(PkgConfig REQUIRED)
set(packages
  glib-2.0
  jansson
  sqlite3
  libzstd
  libisal
  libprotobuf-c
  zlib
  cairo
  fontconfig
  freetype2
  fribidi
  libevent
  libdw
  libelf
)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET ${packages})

memlens_glob(sources src *.c)
list(REMOVE_ITEM sources ${CMAKE_SOURCE_DIR}/src/cli/main.c)
add_library(memlens_core STATIC ${sources})
target_link_libraries(memlens_core PUBLIC
  PkgConfig::LIBRARIES
  csv
  pfm
  stdc++
  m
)
target_compile_definitions(memlens_core PUBLIC MEMLENS_VERSION="${PROJECT_VERSION}")
if(MEMLENS_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(memlens_core PUBLIC "$<$<COMPILE_LANGUAGE:C>:${sanitizers};-O1;-fno-omit-frame-pointer>")
  target_link_options(memlens_core PUBLIC ${sanitizers})
endif()

find_program(PROTOC_C protoc-c REQUIRED)
foreach(name memory_trace timeseries)
  set(folder ${CMAKE_SOURCE_DIR}/src/formats/memsys)
  add_custom_command(OUTPUT generated/${name}.pb-c.c generated/${name}.pb-c.h DEPENDS ${folder}/${name}.proto
                     COMMAND ${PROTOC_C} --c_out=generated -I${folder} ${name}.proto)
  target_sources(memlens_core PRIVATE ${CMAKE_BINARY_DIR}/generated/${name}.pb-c.c)
endforeach()

memlens_embed(memlens_core run_schema src/run/schema.sql)

file(GLOB catalogue CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/src src/run/catalogue/*.def)
list(TRANSFORM catalogue REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" catalogue ${catalogue})
file(CONFIGURE OUTPUT generated/catalogue.def CONTENT "${catalogue}")

add_executable(memlens src/cli/main.c)
target_link_libraries(memlens PRIVATE memlens_core)
set_target_properties(memlens PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
file(CREATE_LINK memlens ${CMAKE_BINARY_DIR}/bin/papi_sampling_cuda SYMBOLIC)

configure_file(src/cli/completion.bash share/bash-completion/completions/memlens COPYONLY)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/share/man/man1)
add_custom_command(TARGET memlens POST_BUILD COMMAND memlens help --man > share/man/man1/memlens.1
                   BYPRODUCTS share/man/man1/memlens.1)
