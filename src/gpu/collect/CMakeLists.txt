if(HAVE_CUDA)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  file(GLOB rewriter CONFIGURE_DEPENDS ../sass/*.c)
  memlens_add_guest(memlens-gpu ${sources} ${rewriter} ../trace/codec.c)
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
