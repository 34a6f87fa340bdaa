if(HAVE_CUDA)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  if(NOT HAVE_SANITIZER)
    list(FILTER sources EXCLUDE REGEX "/collect/sanitizer/[^/]*$")
    message(NOTICE "No Compute Sanitizer API of CUDA 12.9 or later: gpu-memory's sanitizer engine is left out.")
  endif()
  file(GLOB rewriter CONFIGURE_DEPENDS ../sass/*.c)
  memlens_add_guest(memlens-gpu ${sources} ${rewriter} ../ring/codec.c ../ring/drain.c)
  find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
  target_link_libraries(memlens-gpu PRIVATE ${ZSTD_ARCHIVE})
  target_link_options(memlens-gpu PRIVATE -Wl,--exclude-libs,ALL)
  target_include_directories(memlens-gpu SYSTEM PRIVATE ${CUDA_INCLUDE_DIRS} shim)

  # The driver compiles the PTX for any GPU that has no cubin here.
  memlens_nvcc(${CMAKE_CURRENT_BINARY_DIR}/fold.fatbin memory/fold.cu -fatbin
               -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_75,code=sm_75
               -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90)
  memlens_embed(memlens-gpu fold_image ${CMAKE_CURRENT_BINARY_DIR}/fold.fatbin)
  add_dependencies(memlens-gpu ${NVCC_TARGET})
endif()

if(HAVE_CUDA AND HAVE_SANITIZER)
  target_compile_definitions(memlens-gpu PRIVATE HAVE_SANITIZER)
  target_include_directories(memlens-gpu SYSTEM PRIVATE ${SANITIZER_HEADERS} ${CMAKE_CURRENT_BINARY_DIR})

  # Both of NVIDIA's libraries number the driver's functions alike, but only CUPTI can name them.
  file(STRINGS ${CUPTI_HEADERS}/cupti_driver_cbid.h functions REGEX "CBID_cu.*=")
  list(TRANSFORM functions REPLACE ".*CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "[\\2] = \"\\1\",")
  list(JOIN functions "\n" functions)
  file(CONFIGURE OUTPUT driver_functions.inc CONTENT "${functions}\n")

  # Patches must be cubins: one for sm_75, and one for each later family that this nvcc knows.
  execute_process(COMMAND ${NVCC} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "sm_(75|[89]0|[1-9][0-9]0)" targets "${known}")
  list(TRANSFORM targets REPLACE "sm_(.*)" "-gencode=arch=compute_\\1,code=sm_\\1")
  memlens_nvcc(${CMAKE_CURRENT_BINARY_DIR}/patches.fatbin sanitizer/patches.cu -fatbin --compile-as-tools-patch
               -isystem ${SANITIZER_HEADERS} ${targets})
  memlens_embed(memlens-gpu patches_image ${CMAKE_CURRENT_BINARY_DIR}/patches.fatbin)
  add_dependencies(memlens-gpu ${NVCC_TARGET})
endif()
