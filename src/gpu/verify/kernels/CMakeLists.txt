if(HAVE_CUDA)
  # A cubin for each GPU that has inline probes or is older, and PTX for the rest.
  set(targets -gencode=arch=compute_80,code=compute_80)
  foreach(architecture 75 80 86 89 90)
    list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  memlens_nvcc(${MEMLENS_LIB_DIR}/verify-kernels kernels.cu ${targets})
endif()
