cmake_minimum_required(VERSION 3.20)
project(stored NONE)
configure_file(speak.in speak @ONLY)
install(PROGRAMS ${CMAKE_BINARY_DIR}/speak TYPE BIN)
