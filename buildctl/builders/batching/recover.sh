#!/usr/bin/env bash
# recover.sh STATUS OUTPUT LANGUAGE SOURCE... -- COMPILER...
# This follows a run with a batch or a precompiled header that failed or printed OUTPUT.messages.
# If the compiler rejected the code, it takes the sources one by one, so an error is a source's own.
# LANGUAGE is `-` unless the run was to make a precompiled header.
status=$1 output=$2 language=$3
shift 3
sources=()
while [[ $1 != -- ]]; do
  sources+=("$1")
  shift
done
shift
dependencies=(-MD -MT "$output" -MF "$output.d")

# The cache does not see every command, so a failure may not have been judged yet.
if ((status != 0)) && BUILDCTL_OBJECT=$output "${0%/*}/rejected.sh" "$output"; then
  status=0
fi
if ((status != 0)) || [[ -s $output ]]; then
  cat "$output.messages"
  exit "$status"
fi

if [[ $language != - ]]; then
  echo "buildctl: these headers do not compile by themselves, so each source reads its own"
  empty=${sources[0]%.*}-empty.h
  : >"$empty"
  exec "$@" -w "${dependencies[@]}" -o "$output" -c -x "$language" "$empty"
fi
parts=()
for source in "${sources[@]}"; do
  parts+=("$output.${#parts[@]}.o")
  "$@" "${dependencies[@]}" -o "${parts[-1]}" -c "$source" || exit
done
echo "buildctl: took the plain way, because of: $(grep -im1 'error:' "$output.messages")"
if ((${#parts[@]} == 1)); then
  exec mv "${parts[0]}" "$output"
fi
"$@" -Wno-unused-command-line-argument -r -nostdlib -o "$output" "${parts[@]}" && rm "${parts[@]}"
