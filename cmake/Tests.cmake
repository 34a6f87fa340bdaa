# Every tests/**/test_*.c is a cmocka program and every tests/**/test_*.py a unittest file. Other C files under tests/
# are support code for all of the former. Tests under tests/gpu/ need hardware, and `make test-gpu` runs them.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTHON python3 REQUIRED)

function(memlens_add_test file)
  file(RELATIVE_PATH name ${CMAKE_SOURCE_DIR}/tests ${file})
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
  set(environment MEMLENS_PREFIX=${CMAKE_BINARY_DIR} PYTHONPATH=${CMAKE_SOURCE_DIR}/tests/support
                  PYTHONDONTWRITEBYTECODE=1 G_SLICE=always-malloc)
  if(NVDISASM)
    list(APPEND environment NVDISASM=${NVDISASM})
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

memlens_glob(c_tests tests test_*.c)
memlens_glob(support tests *.c)
list(REMOVE_ITEM support ${c_tests})
add_library(memlens_test_support STATIC ${support})
target_link_libraries(memlens_test_support PUBLIC memlens_core PkgConfig::CMOCKA)
target_include_directories(memlens_test_support PUBLIC tests)

foreach(file ${c_tests})
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE memlens_test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  memlens_add_test(${file} ${name})
endforeach()

file(GLOB_RECURSE python_tests CONFIGURE_DEPENDS tests/test_*.py)
list(FILTER python_tests EXCLUDE REGEX "/tests/gpu/")
foreach(file ${python_tests})
  memlens_add_test(${file} ${PYTHON} ${file})
endforeach()

memlens_add_subdirectories(tests)
