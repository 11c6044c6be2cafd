"""Writes ETDumps, for the cases that no runtime gives on request."""

import struct

RUN = "Method::execute"


def event(name, start, end, instruction=0, delegated=False):
    return name, start, end, instruction, delegated


def run(*lengths, name="op", delegated=False):
    """Return a run whose operators take so many µs each. It has 1 µs of overhead."""
    events, now = [], 1000
    for instruction, length in enumerate(lengths):
        events.append(event(name, now, now + 1000 * length, instruction, delegated))
        now += 1000 * length
    return [*events, event(RUN, 0, now)]


def dump(*blocks, version=0):
    out = bytearray(struct.pack("<II4s", 0, 0, b"ED00"))

    def put(layout, *values):
        out.extend(struct.pack("<" + layout, *values))
        return len(out) - struct.calcsize("<" + layout)

    def point(field, target):
        struct.pack_into("<I", out, field, target - field)

    def vtable(*offsets):
        return put(f"{len(offsets) + 2}H", 2 * len(offsets) + 4, 0, *offsets)

    def table(layout_at, layout, *values):
        return put("i" + layout, len(out) - layout_at, *values)

    def vector(field, items, write):
        start = put(f"I{4 * len(items)}x", len(items))
        point(field, start)
        for index, item in enumerate(items, 1):
            write(start + 4 * index, item)

    def write_block(field, events):
        start = table(block_layout, "I", 0)
        point(field, start)
        vector(start + 4, events, write_event)

    def write_event(field, item):
        name, start, end, instruction, delegated = item
        outer = table(event_layout, "I", 0)
        point(field, outer)
        layout = delegate_layout if delegated else plain_layout
        inner = table(layout, "IiQQ", 0, instruction, start, end)
        point(outer + 4, inner)
        text = name if isinstance(name, bytes) else name.encode()
        point(inner + 4, put(f"I{len(text) + 4 - len(text) % 4}s", len(text), text))

    root_layout, block_layout, event_layout = vtable(4, 8), vtable(0, 0, 0, 4), vtable(4, 0)
    plain_layout, delegate_layout = (
        vtable(4, 0, 8, 0, 0, 0, 12, 20),
        vtable(0, 0, 8, 0, 4, 0, 12, 20),
    )
    root = table(root_layout, "II", version, 0)
    point(4, root)
    vector(root + 8, blocks, write_block)
    struct.pack_into("<I", out, 0, len(out) - 4)
    return bytes(out)
