#!/usr/bin/env bash
# compile.sh OUTPUT HEADER UNIT SOURCE... -- COMPILER...
# This makes one object of the sources, through the UNIT that includes them all and with the
# precompiled HEADER. Either may be `-`. To precompile a header, UNIT is its language.
# If the compiler rejects that, it takes the sources one by one, so an error is a source's own.
output=$1 header=$2 unit=$3
shift 3
sources=()
while [[ $1 != -- ]]; do
  sources+=("$1")
  shift
done
shift
case $unit in
  *-header) fast=(-x "$unit" "${sources[0]}") ;;
  -) fast=("${sources[0]}") ;;
  *) fast=("$unit") ;;
esac
[[ $header == - ]] || fast=(-include "$header" "${fast[@]}")
dependencies=(-MD -MT "$output" -MF "$output.d")
rejected=${0%/*}/rejected.sh

said=$(BUILDCTL_OBJECT=$output BUILDCTL_ON_FAILURE=$rejected \
  "$@" "${dependencies[@]}" -o "$output" -c "${fast[@]}" 2>&1)
status=$?
if ((status != 0)); then
  # The cache does not see every command, so the failure may not have been judged yet.
  printf '%s\n' "$said" >"$output.messages"
  if ! BUILDCTL_OBJECT=$output "$rejected" "$output"; then
    printf '%s\n' "$said"
    exit $status
  fi
elif [[ -s $output ]]; then
  [[ -z $said ]] || printf '%s\n' "$said"
  exit
fi

if [[ $unit == *-header ]]; then
  echo "buildctl: these headers do not compile by themselves, so each source reads its own"
  empty=${sources[0]%.*}-empty.h
  : >"$empty"
  exec "$@" -w "${dependencies[@]}" -o "$output" -c -x "$unit" "$empty"
fi
parts=()
for source in "${sources[@]}"; do
  parts+=("$output.${#parts[@]}.o")
  "$@" "${dependencies[@]}" -o "${parts[-1]}" -c "$source" || exit
done
echo "buildctl: took the plain way, since together there was: $(grep -im1 'error:' <<<"$said")"
if ((${#parts[@]} == 1)); then
  exec mv "${parts[0]}" "$output"
fi
"$@" -Wno-unused-command-line-argument -r -nostdlib -o "$output" "${parts[@]}" && rm "${parts[@]}"
