# Stands in for ExecuTorch: it has the same options, targets and output paths, and makes the same
# demands on whoever builds it.
cmake_minimum_required(VERSION 3.29)
project(executorch C)
include(ExternalProject)
include(GNUInstallDirs)

cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
if(NOT folder STREQUAL executorch)
  message(FATAL_ERROR "The folder must be named executorch, not ${folder}.")
endif()

# Each option that upstream has, with those that it requires.
foreach(rule IN ITEMS
    BUILD_DEVTOOLS BUILD_KERNELS_OPTIMIZED BUILD_KERNELS_QUANTIZED BUILD_XNNPACK
    ENABLE_LOGGING XNNPACK_ENABLE_KLEIDI
    BUILD_EXTENSION_DATA_LOADER BUILD_EXTENSION_EVALUE_UTIL BUILD_EXTENSION_LLM
    BUILD_EXTENSION_NAMED_DATA_MAP BUILD_EXTENSION_RUNNER_UTIL BUILD_EXTENSION_TENSOR
    "BUILD_EXECUTOR_RUNNER;BUILD_EXTENSION_EVALUE_UTIL;BUILD_EXTENSION_RUNNER_UTIL"
    "BUILD_EXTENSION_FLAT_TENSOR;BUILD_EXTENSION_DATA_LOADER"
    "BUILD_EXTENSION_LLM_RUNNER;BUILD_EXTENSION_LLM"
    "BUILD_EXTENSION_MODULE;BUILD_EXTENSION_FLAT_TENSOR;BUILD_EXTENSION_NAMED_DATA_MAP"
    "BUILD_QNN;BUILD_EXTENSION_TENSOR"
    "ENABLE_EVENT_TRACER;BUILD_DEVTOOLS")
  list(POP_FRONT rule option)
  if(EXECUTORCH_${option})
    foreach(required IN LISTS rule)
      if(NOT EXECUTORCH_${required})
        message(FATAL_ERROR "EXECUTORCH_${option} requires EXECUTORCH_${required}.")
      endif()
    endforeach()
  endif()
endforeach()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  string(APPEND CMAKE_C_FLAGS_RELEASE " -s")
endif()

add_subdirectory(third-party/gflags)

if(EXECUTORCH_BUILD_KERNELS_OPTIMIZED)
  file(READ third-party/pocketfft/README pocketfft)
  execute_process(
    COMMAND "${PYTHON_EXECUTABLE}" -c
      "import importlib.util as util; print(util.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE torch OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(READ "${torch}/include/ATen/cpu/vec/vec.h" vectors)
endif()

# One folder is built twice, for the build machine and the device, and both builds write into it.
ExternalProject_Add(flatcc_ep
  SOURCE_DIR "${PROJECT_SOURCE_DIR}/third-party/flatcc"
  CMAKE_GENERATOR "Unix Makefiles"
  CMAKE_ARGS -DCMAKE_TOOLCHAIN_FILE= -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR>
  BUILD_BYPRODUCTS <INSTALL_DIR>/bin/flatcc)
ExternalProject_Get_Property(flatcc_ep INSTALL_DIR)
set(FLATCC_RTONLY ON)
add_subdirectory(third-party/flatcc)
add_dependencies(flatccrt flatcc_ep)

add_custom_command(OUTPUT schema.c COMMAND "${INSTALL_DIR}/bin/flatcc" > schema.c DEPENDS flatcc_ep)
add_custom_command(OUTPUT "${PROJECT_BINARY_DIR}/kernels.c"
  COMMAND "${PYTHON_EXECUTABLE}" -m codegen.gen "${PROJECT_BINARY_DIR}/kernels.c"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
add_library(executorch schema.c "${PROJECT_BINARY_DIR}/kernels.c")
install(TARGETS executorch EXPORT ExecuTorchTargets)
install(FILES runtime/executor/program.h DESTINATION include/executorch/runtime/executor)

if(EXECUTORCH_BUILD_DEVTOOLS)
  # Checkouts from before July 2026 install this into the build folder.
  add_library(etdump devtools/etdump.c)
  install(TARGETS etdump EXPORT ExecuTorchTargets DESTINATION ${CMAKE_BINARY_DIR}/lib)
endif()
if(EXECUTORCH_BUILD_XNNPACK)
  add_subdirectory(backends/xnnpack)
endif()
if(EXECUTORCH_BUILD_QNN)
  add_subdirectory(backends/qualcomm)
endif()
if(EXECUTORCH_BUILD_EXECUTOR_RUNNER)
  add_executable(executor_runner executor_runner.c)
  target_link_libraries(executor_runner
    executorch flatccrt $<LINK_LIBRARY:WHOLE_ARCHIVE,xnnpack_backend>)
  if(EXECUTORCH_ENABLE_EVENT_TRACER)
    target_compile_definitions(executor_runner PRIVATE ET_EVENT_TRACER_ENABLED)
  endif()
endif()
install(EXPORT ExecuTorchTargets FILE executorch-config.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ExecuTorch)
