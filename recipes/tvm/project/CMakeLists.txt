cmake_minimum_required(VERSION 3.28)
project(tvm_server C CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# The wheels' own CMake package would ask a Python of this machine where the libraries are.
add_library(tvm INTERFACE)
target_include_directories(tvm SYSTEM INTERFACE "${TVM_DIR}/include" "${TVM_FFI_DIR}/include")
target_link_libraries(tvm INTERFACE
  -Wl,--no-as-needed "${TVM_DIR}/lib/libtvm_runtime.so" "${TVM_FFI_DIR}/lib/libtvm_ffi.so")

# All the work is done in TVM's libraries, so optimising these would only make the build slower.
add_compile_options(-O0)

add_executable(tvm_server server.cpp)
add_executable(tvm_check check.cpp)
add_library(selftest_model MODULE selftest/lib0.c selftest/devc.c)
foreach(target IN ITEMS tvm_server tvm_check selftest_model)
  target_link_libraries(${target} PRIVATE tvm)
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endforeach()
