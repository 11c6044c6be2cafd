# This file takes the compiler, the flags and the sysroot from a Yocto SDK's environment script.
# The SDK's own toolchain file needs that script to be sourced, which would also hand the cross
# compiler to every nested build for the build machine.
include_guard()
file(GLOB _scripts "${YOCTO_SDK}/environment-setup-*")
# A multilib SDK has one more script, for 32 bits.
list(FILTER _scripts EXCLUDE REGEX "/environment-setup-[^/]*(lib32|gnueabi)[^/]*$")
list(LENGTH _scripts _count)
if(NOT _count EQUAL 1)
  message(FATAL_ERROR "Set YOCTO_SDK to a folder with one environment-setup-* script; "
    "'${YOCTO_SDK}' has ${_count}.")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES YOCTO_SDK CMAKE_SYSTEM_PROCESSOR)

function(_yocto_read result expression)
  execute_process(COMMAND bash -c ". \"$0\" >&2 && echo \"${expression}\"" "${_scripts}"
    OUTPUT_VARIABLE value OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${value}" PARENT_SCOPE)
endfunction()

set(CMAKE_SYSTEM_NAME Linux)
_yocto_read(CMAKE_SYSROOT "$SDKTARGETSYSROOT")
# CC is the compiler and then the flags for the board's CPU.
# CFLAGS is left out, since it only chooses optimisation and debugging.
_yocto_read(CMAKE_C_COMPILER "$(command -v \${CC%% *})")
_yocto_read(CMAKE_CXX_COMPILER "$(command -v \${CXX%% *})")
_yocto_read(_tuning "\${CC#* }")
_yocto_read(_linking "$LDFLAGS")
set(CMAKE_ASM_COMPILER "${CMAKE_C_COMPILER}")
foreach(_language IN ITEMS C CXX ASM)
  set(CMAKE_${_language}_FLAGS_INIT "${_tuning}")
endforeach()
foreach(_kind IN ITEMS EXE SHARED MODULE)
  set(CMAKE_${_kind}_LINKER_FLAGS_INIT "${_linking}")
endforeach()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
