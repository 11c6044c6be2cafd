"""Code that links and runs on a current Linux does so with the pinned toolchain too."""

import pytest

from tests.builders.toolchain_support import build, output_of, write_project

SOURCES = {
    "once.cc": """
        #include <mutex>
        int once() { static std::once_flag flag; std::call_once(flag, [] {}); return 7; }
    """,
    "threads.cc": """
        #include <condition_variable>
        #include <cstdio>
        #include <stdexcept>
        #include <thread>
        int once();
        int main() {
          std::condition_variable unused;
          std::thread([] {
            try { throw std::runtime_error("x"); } catch (...) { printf("%d", once()); }
          }).join();
          unused.notify_all();
        }
    """,
    "calls_once.cc": '#include <cstdio>\nint once(); int main() { printf("%d", once()); }',
    "zones.cc": """
        #include <chrono>
        #include <cstdio>
        // libstdc++ looks for its time zones with dladdr.
        int main(int count, char **) { if (count > 1) std::chrono::get_tzdb(); puts("7"); }
    """,
    "cosine.c": "#include <math.h>\ndouble cosine(double x) { return cos(x); }",
    "opens.c": """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) { puts(dlopen("libcosine.so", RTLD_NOW) ? "7" : dlerror()); }
    """,
    "tiny.c": "int tiny(void) { return 7; }",
    "lto.c": '#include <stdio.h>\nint tiny(void); int main(void) { printf("%d", tiny()); }',
}
RULES = """
add_library(once SHARED once.cc)
add_executable(calls_once calls_once.cc)
target_link_libraries(calls_once once)

add_library(cosine SHARED cosine.c)
add_executable(opens opens.c)

add_executable(static threads.cc once.cc)
target_link_options(static PRIVATE -static)

set(CMAKE_CXX_STANDARD 20)
add_library(zones OBJECT zones.cc)
foreach(flag -static -static-libstdc++)
  add_executable(zones${flag} $<TARGET_OBJECTS:zones>)
  target_link_options(zones${flag} PRIVATE ${flag})
endforeach()

add_compile_options(-flto)
add_library(tiny STATIC tiny.c)
add_executable(lto lto.c)
target_link_libraries(lto tiny)
install(TARGETS once calls_once cosine opens static tiny lto)
"""


@pytest.mark.parametrize("arch", ["aarch64", "x86_64"])
def test_threads_dlopen_mathematics_static_and_lto_need_no_flags(cli, project, arch):
    write_project(project, RULES, SOURCES, languages="C CXX")
    bundle = build(cli, arch=arch)
    for program in ("calls_once", "opens", "static", "lto"):
        assert output_of(cli, bundle, program) == "7", program
