# gdb reads this file when `buildctl run --gdb` starts it.

# The bundle's libraries are not loaded yet when the user sets the first breakpoints.
set breakpoint pending on

# gdb puts a breakpoint on a library's C++ function on the callers' stubs too, which have no source.
python
def is_stub(location):
    return "@plt" in gdb.execute(f"info symbol {location.address}", to_string=True)

def disable_stubs(breakpoint):
    enabled = [location for location in breakpoint.locations if location.enabled]
    stubs = [location for location in enabled if is_stub(location)]
    if len(stubs) < len(enabled):
        for location in stubs:
            location.enabled = False

if hasattr(gdb.Breakpoint, "locations"):
    gdb.events.breakpoint_created.connect(disable_stubs)
    gdb.events.breakpoint_modified.connect(disable_stubs)
end
