# These are for a vendor's compiler that takes no sysroot. A build sees this machine's headers only
# if its recipe asks for them.
schema: 1
title: C and C++ headers of this machine
get: your distribution, as in `apt install g++`
folders: [/usr/include]
files: [stdio.h, c++/*/cstdint]
redistributable: ["*"]
