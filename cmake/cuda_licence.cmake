# Installs the CUDA runtime's licence into `folder`. Each way of installing the toolkit keeps it in a different place.
function(install_cuda_licence folder)
  file(GLOB found ${CUDAToolkit_BIN_DIR}/../EULA.txt ${CUDAToolkit_BIN_DIR}/../LICENSE
       ${CUDAToolkit_BIN_DIR}/../*/nvidia_cuda_runtime*/licenses/License.txt /usr/share/doc/cuda-cudart-*/copyright)
  if(MLPTRAIN_HAS_CUDA AND found)
    list(GET found 0 licence)
    install(FILES ${licence} DESTINATION ${folder} RENAME cuda-runtime)
  endif()
endfunction()
