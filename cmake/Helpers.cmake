# Folders under the given roots that have a CMakeLists.txt of their own.
function(memlens_own_builds result)
  list(TRANSFORM ARGN PREPEND ${CMAKE_SOURCE_DIR}/)
  list(TRANSFORM ARGN APPEND /CMakeLists.txt)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${ARGN})
  list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "")
  set(${result} ${lists} PARENT_SCOPE)
endfunction()

function(memlens_add_subdirectories)
  memlens_own_builds(folders ${ARGN})
  foreach(folder ${folders})
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Files under root that match pattern, less those in folders that build themselves.
function(memlens_glob result root pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/${root}/${pattern})
  memlens_own_builds(folders ${root})
  foreach(folder ${folders})
    file(GLOB_RECURSE theirs ${folder}/${pattern})
    list(REMOVE_ITEM files "" ${theirs})
  endforeach()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# A shared library that is loaded into the profiled program: lib/memlens/lib<name>.so. It exports only what it marks
# with GUEST_EXPORT, and is never built with ASan, whose runtime the program does not have.
function(memlens_add_guest name)
  add_library(${name} SHARED ${ARGN} ${CMAKE_SOURCE_DIR}/src/guest/records.c)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MEMLENS_LIB_DIR} C_VISIBILITY_PRESET hidden)
  target_link_options(${name} PRIVATE -Wl,-z,defs -Wl,-z,nodelete)
endfunction()

# Compiles a file into a target as `extern const char symbol[]`, ended by a NUL, and `extern const size_t symbol_size`.
function(memlens_embed target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set(source ${CMAKE_BINARY_DIR}/generated/${target}_${symbol}.S)
  file(CONFIGURE OUTPUT ${source} CONTENT [[
    .section .rodata
    .globl @symbol@, @symbol@_size
    .hidden @symbol@, @symbol@_size
    .balign 16
@symbol@: .incbin "@file@"
1:  .byte 0
    .balign 8
@symbol@_size: .quad 1b - @symbol@
    .section .note.GNU-stack, "", @progbits
]] @ONLY)
  set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()
