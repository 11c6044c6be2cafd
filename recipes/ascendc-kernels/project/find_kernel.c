// Loads the bundle's kernel library with the device's CANN, and looks up the kernels named.
// It launches none.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  // The library calls into this one without naming it. In cpu mode it does not, so a failure here
  // tells nothing yet.
  dlopen("libascendcl.so", RTLD_NOW | RTLD_GLOBAL);
  void *library = dlopen("$ORIGIN/../lib/" LIBRARY, RTLD_NOW);
  if (!library) {
    fprintf(stderr, "%s\nIs CANN on LD_LIBRARY_PATH? Its set_env.sh puts it there.\n", dlerror());
    return 1;
  }
  for (int i = 1; i < argc; ++i) {
    if (!dlsym(library, argv[i])) {
      fprintf(stderr, "%s has no kernel %s\n", LIBRARY, argv[i]);
      return 1;
    }
    printf("found %s\n", argv[i]);
  }
  return 0;
}
