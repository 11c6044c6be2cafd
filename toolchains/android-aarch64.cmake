# The NDK's own toolchain file, set up for 64-bit Arm and 16 KB pages. By hand:
#   cmake --toolchain android-aarch64.cmake -DANDROID_NDK=FOLDER -DANDROID_PLATFORM=android-26 ...
include_guard()
# A try_compile of a whole project, as check_ipo_supported makes, is handed no variables but those
# of the environment.
foreach(_name IN ITEMS ANDROID_NDK ANDROID_PLATFORM)
  if(NOT ${_name})
    set(${_name} "$ENV{${_name}}")
  endif()
  set(ENV{${_name}} "${${_name}}")
endforeach()
if(NOT EXISTS "${ANDROID_NDK}/source.properties")
  message(FATAL_ERROR "Set ANDROID_NDK to the NDK's folder; `buildctl doctor` finds it.")
endif()

set(ANDROID_ABI arm64-v8a)
set(ANDROID_SUPPORT_FLEXIBLE_PAGE_SIZES ON)
file(STRINGS "${ANDROID_NDK}/source.properties" _r26 REGEX "^Pkg\\.Revision *= *26\\.")
if(NOT ANDROID_STL)
  # Libraries that pass C++ objects to each other must share one runtime, but r26's is aligned for
  # 4 KB pages only.
  if(_r26)
    set(ANDROID_STL c++_static)
  else()
    set(ANDROID_STL c++_shared)
  endif()
endif()

# The NDK's file replaces this list.
set(_passed_on ${CMAKE_TRY_COMPILE_PLATFORM_VARIABLES})
include("${ANDROID_NDK}/build/cmake/android.toolchain.cmake")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ${_passed_on})

# It adds -g to every build, which makes a release slow to compile and its static libraries huge.
foreach(_flags IN ITEMS CMAKE_C_FLAGS CMAKE_CXX_FLAGS CMAKE_ASM_FLAGS)
  string(REGEX REPLACE "^-g " "" ${_flags} "${${_flags}}")
  string(APPEND ${_flags}_DEBUG " -g")
endforeach()

# It also sets the flags themselves, which makes CMake ignore the *_INIT variables, where conan
# and any toolchain file that includes this one put theirs.
foreach(_flags IN ITEMS C CXX ASM EXE_LINKER SHARED_LINKER MODULE_LINKER)
  set(_flags CMAKE_${_flags}_FLAGS)
  string(PREPEND ${_flags}_INIT "${${_flags}} ")
  if("$CACHE{${_flags}}" STREQUAL "")
    unset(${_flags} CACHE)
  endif()
  unset(${_flags})
endforeach()

# r26 has no switch for this; r27 has the one above, and later ones do it unasked.
add_link_options(-Wl,-z,max-page-size=16384)

unset(_r26)
unset(_passed_on)
