# Makes the links that the recipe's CPLUS_INCLUDE_PATH names lead to this machine's newest C++
# headers, for CANN's compiler.
file(GLOB versions RELATIVE "${SYSTEM_HEADERS}/c++" "${SYSTEM_HEADERS}/c++/*")
list(SORT versions COMPARE NATURAL)
foreach(version IN LISTS versions)
  # openEuler and Red Hat keep the headers that depend on the CPU in the first place, and Debian in
  # the second.
  file(GLOB configs
    "${SYSTEM_HEADERS}/c++/${version}/${CMAKE_SYSTEM_PROCESSOR}-*/bits/c++config.h"
    "${SYSTEM_HEADERS}/${CMAKE_SYSTEM_PROCESSOR}-*/c++/${version}/bits/c++config.h")
  if(configs)
    list(GET configs 0 config)
    get_filename_component(config "${config}/../.." ABSOLUTE)
    file(CREATE_LINK "${SYSTEM_HEADERS}/c++/${version}" "${CMAKE_BINARY_DIR}/c++-headers" SYMBOLIC)
    file(CREATE_LINK "${config}" "${CMAKE_BINARY_DIR}/c++-config" SYMBOLIC)
  endif()
endforeach()

# The platform's compiler has headers of its own, which these would hide.
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "env -u CPLUS_INCLUDE_PATH")
