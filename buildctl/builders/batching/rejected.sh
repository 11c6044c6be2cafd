#!/usr/bin/env bash
# rejected.sh REQUEST
# The object cache runs this when a batch or a precompiled header fails to compile. If the code or
# the header was at fault, this leaves an empty object, which the cache keeps with all that the
# compiler has read. Lack of memory or disk must stay a failure, or the result would depend on the
# machine.
complaint=':[0-9]+:[^ ]* [^ ]*(fatal |internal compiler )?[Ee]rror:'
complaint+='|error: .*(PCH|precompiled|AST file)'
trouble='No space left|quota exceeded|Input/output error|signal terminated|Killed'
trouble+='|out of memory|allocate memory|Too many open files'
grep -qE "$complaint" "$1.messages" || exit 1
! grep -qE "^[^|]*($trouble)" "$1.messages" || exit 1
: >"$BUILDCTL_OBJECT"
# The cache asks what the assembler has read, which is nothing if it did not run.
grep -q 'Assembler messages' "$1.messages" || : >"$1.assembled"
