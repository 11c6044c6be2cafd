"""This package pins and downloads C and C++ dependencies through conan."""
