# Builds a folder of AscendC kernels as one shared library. vllm-ascend's own project would need
# torch and torch_npu.
cmake_minimum_required(VERSION 3.16)
project(ascendc_kernels C CXX)
set(CMAKE_CXX_STANDARD 17)
include(system_headers.cmake)

if(IS_DIRECTORY "${KERNELS}/csrc/kernels")
  set(KERNELS "${KERNELS}/csrc/kernels")
  # The name that vllm-ascend's Python extension loads.
  set(library vllm_ascend_kernels)
else()
  set(library ascendc_kernels)
endif()
file(GLOB sources CONFIGURE_DEPENDS "${KERNELS}/*.cpp")
if(NOT sources)
  message(FATAL_ERROR "The source `kernels` has no *.cpp file, at its top or in csrc/kernels.")
endif()

# CANN's folder is all links that lead out of it, which a search confined to it would not follow.
foreach(kind IN ITEMS INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} BOTH)
endforeach()

if(RUN_MODE STREQUAL cpu)
  foreach(source IN LISTS sources)
    file(READ "${source}" text)
    if(text MATCHES "<<<" AND NOT text MATCHES "ASCENDC_CPU_DEBUG|__CCE_KT_TEST__")
      get_filename_component(name "${source}" NAME)
      message(FATAL_ERROR
        "${name} launches a kernel with <<<...>>>, which mode=cpu cannot compile. "
        "Use -o mode=sim, or put the launch in #ifndef ASCENDC_CPU_DEBUG.")
    endif()
  endforeach()
  find_package(tikicpulib REQUIRED NO_DEFAULT_PATH
    PATHS "${ASCEND_CANN_PACKAGE_PATH}/tools/tikicpulib/lib/cmake")
  add_library(${library} SHARED ${sources})
  target_link_libraries(${library} PUBLIC tikicpulib::${SOC_VERSION})
  target_compile_definitions(${library} PRIVATE ASCENDC_CPU_DEBUG)
  target_compile_options(${library} PRIVATE -g -O0)
else()
  find_file(ASCENDC_RULES ascendc.cmake REQUIRED NO_DEFAULT_PATH
    PATHS "${ASCEND_CANN_PACKAGE_PATH}"
    PATH_SUFFIXES
      tools/tikcpp/ascendc_kernel_cmake
      compiler/tikcpp/ascendc_kernel_cmake
      ascendc_devkit/tikcpp/samples/cmake)
  include("${ASCENDC_RULES}")
  ascendc_library(${library} SHARED ${sources})
endif()

add_executable(find-kernel find_kernel.c)
target_compile_definitions(find-kernel PRIVATE "LIBRARY=\"lib${library}.so\"")
target_link_libraries(find-kernel PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS ${library} find-kernel LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
