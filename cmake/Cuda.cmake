# Finds what scripts/setup found or installed. Sets HAVE_CUDA, NVCC, NVDISASM, CUDA_INCLUDE_DIRS, HAVE_SANITIZER and
# SANITIZER_HEADERS. Nothing links NVIDIA's libraries: they are found at run time.
set(roots ${CMAKE_SOURCE_DIR}/.deps/cuda $ENV{CUDA_HOME} /usr/local/cuda)
set(suffixes include targets/x86_64-linux/include extras/CUPTI/include)
find_program(NVCC nvcc HINTS ${roots} PATH_SUFFIXES bin)
find_program(NVDISASM nvdisasm HINTS ${roots} PATH_SUFFIXES bin)
# CUDA 13 refuses the headers of GCC 16. The host's compiler only preprocesses the kernels and builds their drivers.
find_program(NVCC_HOST_COMPILER NAMES $ENV{NVCC_CCBIN} g++-15 g++-14 g++-13 g++-12 g++)
if(NVCC)
  file(REAL_PATH ${NVCC} nvcc_file)
  get_filename_component(nvcc_folder ${nvcc_file} DIRECTORY)
  list(PREPEND roots ${nvcc_folder}/..)
endif()
find_path(CUDA_HEADERS cuda.h HINTS ${roots} PATH_SUFFIXES ${suffixes})
find_path(CUPTI_HEADERS cupti_pmsampling.h HINTS ${roots} PATH_SUFFIXES ${suffixes})
find_path(NVTX_HEADERS nvtx3/nvToolsExt.h HINTS ${roots} PATH_SUFFIXES ${suffixes})
find_path(SANITIZER_HEADERS sanitizer_patching.h HINTS ${CMAKE_SOURCE_DIR}/.deps/sanitizer ${roots}
          PATH_SUFFIXES compute-sanitizer/include)
if(SANITIZER_HEADERS)
  file(STRINGS ${SANITIZER_HEADERS}/sanitizer_patching.h HAVE_SANITIZER REGEX BULK_REDUCTION_SHARED_TO_SHARED)
endif()

if(NVCC AND CUDA_HEADERS AND CUPTI_HEADERS AND NVTX_HEADERS AND NOT MEMLENS_NO_CUDA)
  set(HAVE_CUDA TRUE)
  set(CUDA_INCLUDE_DIRS ${CUDA_HEADERS} ${CUPTI_HEADERS} ${NVTX_HEADERS})
else()
  set(HAVE_CUDA FALSE)
  message(NOTICE "No CUDA toolkit: the GPU collectors, NVTX and the GPU examples are left out. "
                 "GPU run files and saved records can still be read.")
endif()

# Runs nvcc on one source file: memlens_nvcc(OUTPUT SOURCE [FLAGS...]). OUTPUT is part of the default build,
# through a target whose name is left in NVCC_TARGET.
function(memlens_nvcc output source)
  get_filename_component(source ${source} ABSOLUTE)
  get_filename_component(folder ${output} DIRECTORY)
  file(RELATIVE_PATH name ${CMAKE_BINARY_DIR} ${output})
  string(MAKE_C_IDENTIFIER nvcc_${name} target)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${output} DEPENDS ${source} DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${target}.d
    COMMAND ${NVCC} -ccbin ${NVCC_HOST_COMPILER} -std=c++20 -O2 -Werror all-warnings -I${CMAKE_SOURCE_DIR}/src -I${CMAKE_SOURCE_DIR}/include
            -MD -MF ${CMAKE_CURRENT_BINARY_DIR}/${target}.d -o ${output} ${source} ${ARGN}
    COMMENT "Building CUDA ${name}" VERBATIM)
  add_custom_target(${target} ALL DEPENDS ${output})
  set(NVCC_TARGET ${target} PARENT_SCOPE)
endfunction()
