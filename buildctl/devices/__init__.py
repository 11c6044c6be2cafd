"""This package runs a bundle on this machine, under qemu, or on a device behind ssh or adb."""
