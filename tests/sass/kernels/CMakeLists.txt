if(HAVE_CUDA)
  foreach(architecture 80 86 89 90a)
    memlens_nvcc(${CMAKE_BINARY_DIR}/tests/forms.sm_${architecture}.cubin forms.cu -cubin
                 -gencode=arch=compute_${architecture},code=sm_${architecture})
  endforeach()
endif()
