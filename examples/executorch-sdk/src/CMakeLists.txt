cmake_minimum_required(VERSION 3.28)
project(myapp CXX)
find_package(executorch CONFIG REQUIRED)

add_library(twice SHARED twice.cpp)
target_link_libraries(twice PRIVATE executorch::runtime)

add_executable(app app.cpp)
target_link_libraries(app PRIVATE
  executorch::runtime executorch::backend_xnnpack executorch::kernels_optimized)
# Nothing calls the operator by name, so the linker must be told to keep its library.
target_link_libraries(app PRIVATE -Wl,--push-state,--no-as-needed twice -Wl,--pop-state)

install(TARGETS app twice)
