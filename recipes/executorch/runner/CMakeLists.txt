cmake_minimum_required(VERSION 3.28)
project(executor_runner CXX)

# Named one by one, because EXECUTORCH_LIBRARIES would bring in CUDA.
set(components backend_xnnpack etdump kernels_optimized kernels_quantized threadpool
  ${MORE_COMPONENTS})
find_package(executorch CONFIG REQUIRED COMPONENTS ${components})
find_package(gflags CONFIG REQUIRED)
list(TRANSFORM components PREPEND executorch::)

add_executable(executor_runner
  bundled.cpp inputs.cpp io.cpp main.cpp model.cpp npy.cpp outputs.cpp report.cpp)
target_link_libraries(executor_runner PRIVATE
  executorch::runtime ${components} gflags::gflags ${CMAKE_DL_LIBS})
target_compile_definitions(executor_runner PRIVATE EXECUTORCH_VERSION="${executorch_VERSION}")

# The time goes into parsing ExecuTorch's headers, so they are parsed once. All arithmetic is in
# the libraries, so little is lost by optimising lightly.
set_target_properties(executor_runner PROPERTIES UNITY_BUILD ON CXX_SCAN_FOR_MODULES OFF)
target_compile_options(executor_runner PRIVATE -Og)

# The runner reads files from anywhere, so it is hardened.
target_compile_options(executor_runner PRIVATE
  -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
target_link_options(executor_runner PRIVATE -pie LINKER:-z,relro,-z,now,-z,noexecstack)

install(TARGETS executor_runner)
install(DIRECTORY selftest DESTINATION share)

# The headers and the CMake package make the bundle an SDK. The package finds its own root by the
# copy in share/cmake.
cmake_path(SET wheel NORMALIZE ${executorch_DIR}/../../..)
install(DIRECTORY ${wheel}/include/executorch DESTINATION include PATTERN cuda EXCLUDE)
install(DIRECTORY ${executorch_DIR} DESTINATION lib/cmake)
install(FILES ${wheel}/share/cmake/executorch-config.cmake DESTINATION share/cmake)
