if(NOT QNN_SDK_ROOT)
  message(FATAL_ERROR "Upstream would download an SDK here.")
endif()
enable_language(CXX)
add_library(qnn_executorch_backend SHARED backend.cpp)
target_include_directories(qnn_executorch_backend PRIVATE "${QNN_SDK_ROOT}/include/QNN")
install(TARGETS qnn_executorch_backend EXPORT ExecuTorchTargets
  DESTINATION lib/executorch/backends/qualcomm)
