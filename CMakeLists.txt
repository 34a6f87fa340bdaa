cmake_minimum_required(VERSION 3.22)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} ${CCACHE})
endif()

project(memlens VERSION 0.1.0 LANGUAGES C ASM)

option(MEMLENS_DEVELOP "Build the tests and benchmarks too, and make warnings errors" ON)
option(MEMLENS_SANITIZE "Build the command and the tests with ASan and UBSan" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wformat=2;-Wno-unused-parameter>")
if(MEMLENS_DEVELOP)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wno-missing-field-initializers;-Wno-format-nonliteral>")
include_directories(src include ${CMAKE_BINARY_DIR}/generated)

# The build tree has the installed layout, so the command finds its parts the same way in both.
set(MEMLENS_LIB_DIR ${CMAKE_BINARY_DIR}/lib/memlens)
set(MEMLENS_SHARE_DIR ${CMAKE_BINARY_DIR}/share/memlens)
file(MAKE_DIRECTORY ${MEMLENS_LIB_DIR} ${MEMLENS_SHARE_DIR})

include(cmake/Helpers.cmake)
include(cmake/Cuda.cmake)
include(cmake/Command.cmake)
include(cmake/Viewer.cmake)

memlens_add_subdirectories(src examples)
if(MEMLENS_DEVELOP)
  enable_testing()
  memlens_add_subdirectories(bench)
  include(cmake/Tests.cmake)
endif()

install(TARGETS memlens DESTINATION bin)
install(FILES ${CMAKE_BINARY_DIR}/bin/papi_sampling_cuda DESTINATION bin)
install(DIRECTORY ${MEMLENS_LIB_DIR} DESTINATION lib USE_SOURCE_PERMISSIONS)
install(DIRECTORY ${CMAKE_BINARY_DIR}/share DESTINATION . USE_SOURCE_PERMISSIONS)
install(FILES README.md CHANGELOG.md LICENSE NOTICE DESTINATION share/doc/memlens)
install(DIRECTORY docs examples DESTINATION share/doc/memlens PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

# The tarball also carries the hardware tests and the benchmarks, to be run where there is a GPU but no checkout.
set(checks COMPONENT checks EXCLUDE_FROM_ALL)
install(DIRECTORY tests/gpu tests/support DESTINATION tests USE_SOURCE_PERMISSIONS ${checks} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY bench examples DESTINATION . USE_SOURCE_PERMISSIONS ${checks} PATTERN __pycache__ EXCLUDE)
install(FILES cmake/package.mk DESTINATION . RENAME Makefile ${checks})
