mlptrain_test(cpu SOURCES engine_test.cpp manners_test.cpp LIBRARIES mlptrain_cpu mlptrain_reference)

# AVX-512's blocking in AVX2's instructions, for machines that cannot run the real thing.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  mlptrain_cpu_kernels(cpu_tests sixteen_lanes 16 -mavx2 -mfma -Wno-psabi -O1)
endif()
