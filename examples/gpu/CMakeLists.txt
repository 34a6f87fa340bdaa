if(HAVE_CUDA)
  memlens_nvcc(${CMAKE_BINARY_DIR}/examples/transpose transpose.cu -lineinfo -arch=all-major)
endif()
