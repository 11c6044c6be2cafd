#!/usr/bin/env bash
# compile OUTPUT HEADER UNIT SOURCE... -- COMPILER...
# Makes one object of the sources, through the UNIT that includes them all and with the precompiled HEADER; either may
# be `-`. If the compiler rejects that, it takes the sources one by one as they are, so an error is the source's own.
output=$1 header=$2 unit=$3
shift 3
sources=()
while [[ $1 != -- ]]; do sources+=("$1"); shift; done
shift
case $unit in
  *-header) fast=(-x "$unit" "${sources[0]}") ;;
  -) fast=("${sources[0]}") ;;
  *) fast=("$unit") ;;
esac
[[ $header == - ]] || fast=(-include "$header" "${fast[@]}")

said=$("$@" -MD -MT "$output" -MF "$output.d" -o "$output" -c "${fast[@]}" 2>&1)
status=$?
# Only a complaint about the code may change the result. Lack of memory or disk would make it depend on the machine.
complaint=':[0-9]+:[^ ]* [^ ]*(fatal )?[Ee]rror:'
trouble='^[^|]*(No space left|quota exceeded|Input/output error|signal terminated|Killed|out of memory|allocate memory)'
if ((status == 0)) || [[ ! $said =~ $complaint ]] || grep -qE "$trouble" <<<"$said"; then
  [[ -z $said ]] || printf '%s\n' "$said"
  exit $status
fi

if [[ $unit == *-header ]]; then
  echo "buildctl: these headers do not compile by themselves, so each source reads its own"
  : >"$output.empty"
  exec "$@" -w -MD -MT "$output" -MF "$output.d" -o "$output" -c -x "$unit" "$output.empty"
fi
# An edit of any header that either attempt has read may change which of them succeeds.
mv "$output.d" "$output.all" 2>/dev/null || : >"$output.all"
parts=()
for source in "${sources[@]}"; do
  parts+=("$output.${#parts[@]}.o")
  "$@" -MD -MT "$output" -MF "$output.d" -o "${parts[-1]}" -c "$source" || exit
  cat "$output.d" >>"$output.all"
done
echo "buildctl: compiled the plain way, since together there was: $(grep -im1 'error:' <<<"$said")"
mv "$output.all" "$output.d"
if ((${#parts[@]} == 1)); then
  exec mv "${parts[0]}" "$output"
fi
"$@" -Wno-unused-command-line-argument -r -nostdlib -o "$output" "${parts[@]}" && rm "${parts[@]}"
