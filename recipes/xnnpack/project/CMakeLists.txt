cmake_minimum_required(VERSION 3.20)
project(xnnpack-check C CXX ASM)

# One NEON store at this commit is given the wrong type of pointer, which gcc 14 makes an error.
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wno-error=incompatible-pointer-types>)
add_subdirectory("${XNNPACK_SOURCE_DIR}" xnnpack)

add_executable(xnnpack-check check.c check_4bit.c)
target_link_libraries(xnnpack-check PRIVATE XNNPACK m)
install(TARGETS xnnpack-check)
