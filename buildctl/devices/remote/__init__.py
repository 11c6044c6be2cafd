"""This package runs a bundle on another machine, which is reached through ssh or adb."""
