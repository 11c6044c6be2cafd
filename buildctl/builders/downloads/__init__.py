"""This package answers a build's own downloads from the store, since a build has no network.

CMake's HTTP client is given a proxy, and git is given a script in front of it that asks the same
proxy. A download that is not pinned ends the build, and engine/learning.py takes it from there.
"""
