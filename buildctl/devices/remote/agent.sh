# This is the device's half of a session over ssh or adb: `sh agent.sh FUNCTION ARG...`.
# It needs only what busybox and Android's toybox have.
# It lies in the session's folder, BASE/sessions/HOST-PID, beside a folder for each job.
session=${0%/*}
base=${session%/*/*}

# Tells what the device is, and clears up when its input ends, however the other side went away.
hold() {
    trap '' HUP PIPE
    # A power cut leaves sessions behind. Other hosts may share this folder, so theirs are kept.
    for other in "${session%-*}"-*; do
        if [ "${other%-*}" = "${session%-*}" ] && [ ! -d "/proc/${other##*-}" ]; then
            remove "$other"
        fi
    done
    echo
    echo "session=$(cd "$session" && pwd -P)"
    echo "arch=$(uname -m)"
    echo "bits=$(bits)"
    echo "api=$(getprop ro.build.version.sdk)"
    echo "soc=$(getprop ro.soc.model || cat /sys/devices/soc0/machine)"
    echo "glibc=$(getconf GNU_LIBC_VERSION || /lib64/libc.so.6 || /lib/libc.so.6)"
    echo "gdbserver=$(command -v gdbserver)"
    for tool in find setsid sha256sum tar; do
        command -v $tool >/dev/null || echo "lacks=$tool"
    done
    echo "ready=1"
    read -r _
    for job in "$session"/job-*; do
        stop "${job##*/}"
    done
    # A job that was just stopped may still be writing its status.
    remove "$session" || remove "$session"
} 2>/dev/null

# Prints 32 if the system's programs are 32-bit. uname tells only of the kernel.
bits() {
    if [ -n "$(getprop ro.product.cpu.abilist)" ]; then
        [ -n "$(getprop ro.product.cpu.abilist64)" ] || echo 32
    elif ! getconf LONG_BIT; then
        # The fifth byte of an ELF file is its class, and 1 means 32-bit.
        [ "$(od -An -j4 -N1 -tu1 /bin/sh)" -eq 1 ] && echo 32
    fi
}

# Says whether a bundle is here, and as it was when it came.
has() {
    echo "$1" >"$session/bundle"
    if intact "$base/bundles/$1" 2>/dev/null; then
        touch "$base/bundles/$1" && echo yes
    fi
}

# Takes a bundle from the input. The four that were used last are kept, and those in use.
install() {
    bundle=$base/bundles/$1
    receive new && seal "$session/new" >"$session/new/.seal" && mkdir -p "$base/bundles" || return
    if ! intact "$bundle" 2>/dev/null; then
        remove "$bundle" && mv "$session/new" "$bundle" && touch "$bundle" || return
    fi
    for old in $(ls -t "$base/bundles" | tail -n +5); do
        cat "$base"/sessions/*/bundle | grep -qxF "$old" || remove "$base/bundles/$old"
    done
}

# Unpacks the tar archive on the input as a new folder of the session.
receive() {
    mkdir "$session/$1" && tar -xof - -C "$session/$1"
}

# Runs a job. Its status goes to a file, since ssh and adb use the same numbers for their failures.
run() {
    exec 3<&0
    setsid sh -c 'echo $$ >"$0/group" && exec sh "$0/command"' "$session/$1" <&3 3<&- &
    echo $! >"$session/$1/pid"
    wait $! 2>/dev/null
    echo $? >"$session/$1/status"
    stop "$1"
}

status() {
    cat "$session/$1/status"
}

# Prints what the crash handler wrote, if the job had one.
crash_report() {
    cat "$session/$1/crash" 2>/dev/null
    return 0
}

# Prints a job's process ID, and then Android's log of crashes.
crash_log() {
    cat "$session/$1/pid"
    logcat -d -b crash -v raw 2>/dev/null
    return 0
}

# Kills a job's processes. A job that has not yet told its group will find no command to run.
stop() {
    mv "$session/$1/command" "$session/$1/stopped"
    if group=$(cat "$session/$1/group"); then
        kill -s KILL -- "-$group"
        rm -f "$session/$1/group"
    fi
    return 0
} 2>/dev/null

# Sends the files that a job wrote. Those that it was sent have the same old date as its command.
collect() {
    stop "$1"
    cd "$session/$1/files" || return
    find . ! -type d ! '(' -type f -newer ../stopped ')' -exec rm -f '{}' + || return
    tar -cf - . && remove "$PWD"
}

sockets() {
    cat /proc/net/tcp*
}

# Prints one digest of a folder's files, programs and links.
seal() (
    cd "$1" && {
        find . -type f ! -path ./.seal -exec sha256sum '{}' +
        find . -type f -perm -100
        find . -type l -print -exec readlink '{}' ';'
    } | LC_ALL=C sort | sha256sum
)

intact() {
    [ -f "$1/.seal" ] && [ "$(seal "$1")" = "$(cat "$1/.seal")" ]
}

remove() {
    chmod -R u+rwx "$1" 2>/dev/null
    rm -rf "$1"
}

"$@"
