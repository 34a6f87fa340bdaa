if(HAVE_CUDA)
  foreach(architecture 80 86 89 90a)
    memlens_nvcc(${CMAKE_BINARY_DIR}/tests/forms.sm_${architecture}.cubin forms.cu -cubin
                 -gencode=arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  foreach(architecture 80 90a)
    memlens_nvcc(${CMAKE_BINARY_DIR}/tests/linked.sm_${architecture}.cubin linked.cu -rdc=true -dlink -cubin
                 -gencode=arch=compute_${architecture},code=sm_${architecture})
  endforeach()
endif()
