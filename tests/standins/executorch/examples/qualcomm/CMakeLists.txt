cmake_minimum_required(VERSION 3.19)
project(qualcomm_runner_example C)
find_package(executorch CONFIG REQUIRED)
find_package(gflags REQUIRED NO_CMAKE_FIND_ROOT_PATH)
execute_process(COMMAND "${PYTHON_EXECUTABLE}" -c "import torchgen" COMMAND_ERROR_IS_FATAL ANY)
# Upstream builds a part of the runtime again, above its own build folder.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/../../extension/llm/runner/cmake_install.cmake" "")
add_subdirectory(executor_runner)
