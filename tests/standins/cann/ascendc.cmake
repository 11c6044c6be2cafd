# Stands in for CANN's rules: a Python script packs "device code", and only Make will do.
if(NOT CMAKE_GENERATOR MATCHES Makefiles)
  message(FATAL_ERROR "CANN's rules need Make.")
endif()
set(CMAKE_SKIP_RPATH TRUE)
set(ASCEND_PYTHON_EXECUTABLE python3 CACHE STRING "")

function(ascendc_library target kind)
  string(TOLOWER "${SOC_VERSION}" soc)
  add_custom_command(OUTPUT host_stub.cpp
    COMMAND "${ASCEND_PYTHON_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pack.py"
      ${soc} ${target} ${ARGN}
    DEPENDS ${ARGN} VERBATIM)
  add_library(${target} ${kind} host_stub.cpp)
  target_link_libraries(${target} PRIVATE "${ASCEND_CANN_PACKAGE_PATH}/lib64/libascend_dump.so")
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
  install(TARGETS ${target} LIBRARY DESTINATION lib)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/aclrtlaunch.h" DESTINATION include/${target})
endfunction()
