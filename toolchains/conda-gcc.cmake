# The toolchain files for Linux share these settings.
# Through the environment, the folder also reaches the projects that CMake's own checks configure.
if(CONDA_TOOLCHAIN)
  set(ENV{CONDA_TOOLCHAIN} "${CONDA_TOOLCHAIN}")
endif()
set(CONDA_TOOLCHAIN "$ENV{CONDA_TOOLCHAIN}")
if(NOT CONDA_TOOLCHAIN)
  message(FATAL_ERROR
    "Set CONDA_TOOLCHAIN to the compiler's folder; `buildctl show PLATFORM` prints it.")
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(_triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(CMAKE_C_COMPILER "${CONDA_TOOLCHAIN}/bin/${_triple}-gcc")
set(CMAKE_CXX_COMPILER "${CONDA_TOOLCHAIN}/bin/${_triple}-g++")
set(CMAKE_ASM_COMPILER "${CMAKE_C_COMPILER}")
set(CMAKE_SYSROOT "${CONDA_TOOLCHAIN}/${_triple}/sysroot")
# libstdc++ is in gcc's own folder, where the linker does not look for what a shared library needs.
file(GLOB _runtime "${CONDA_TOOLCHAIN}/lib/gcc/${_triple}/*")
add_link_options("LINKER:-rpath-link,${_runtime}")
unset(_runtime)
unset(_triple)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
