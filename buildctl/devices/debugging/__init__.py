"""This package finds out where a program crashed, and opens gdb on one."""
