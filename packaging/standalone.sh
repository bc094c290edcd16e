#!/bin/sh
# iosat with its own Python. The rest of this file is a tar.gz, which the first start unpacks into memory.
# Later starts find that copy with the shell's builtins alone, so they load no other program from a disk.

iosat_build=@BUILD@ iosat_machine=@MACHINE@ iosat_mib=@UNPACKED_MIB@ iosat_command=${1-}

fail() {
    if [ "$iosat_command" = check ]; then # a monitoring plugin reports on stdout, and status 1 would mean WARNING
        echo "IOSAT UNKNOWN - $1"
        exit 3
    fi
    echo "iosat: $1" >&2
    exit 1
}

is_own_directory() {
    # shellcheck disable=SC3067 # dash, bash and busybox all have -O
    [ ! -L "$1" ] && [ -d "$1" ] && [ -O "$1" ]
}

# Calls the given function with each place that may hold a copy, until it succeeds.
try_each_place() {
    if [ -n "${IOSAT_UNPACK_DIR-}" ]; then
        "$1" "$IOSAT_UNPACK_DIR"
    else
        "$1" /run || { is_own_directory "${XDG_RUNTIME_DIR-}" && "$1" "$XDG_RUNTIME_DIR"; } ||
            "$1" /dev/shm || "$1" /run/iosat
    fi
}

# Code is run from the copy, so one that another user made must never be used.
find_copy_in() {
    for iosat_copy in "$1/iosat-$iosat_build-"*; do
        is_own_directory "$iosat_copy" && is_own_directory "$iosat_copy/libexec" &&
            [ -x "$iosat_copy/libexec/iosat" ] && return
    done
    return 1
}

# Succeeds if a place is in memory, or was chosen by the user, and a copy would leave half of its free space.
has_room() {
    # shellcheck disable=SC2046
    set -- $(stat -f -c '%T %a %S' -- "$1" 2>/dev/null)
    [ $# = 3 ] && { [ "$1" = tmpfs ] || [ -n "${IOSAT_UNPACK_DIR-}" ]; } && [ $(($2 * $3 >> 21)) -ge "$iosat_mib" ]
}

payload() {
    tail -n +@PAYLOAD_LINE@ <"$0"
}

# Unpacks into a private temporary directory and then renames it, so that an incomplete copy is never used.
unpack_in() {
    has_room "$1" && iosat_new=$(mktemp -d -- "$1/iosat-new-XXXXXX" 2>/dev/null) || return
    if : >"$iosat_new/x" && chmod 700 "$iosat_new/x" && [ -x "$iosat_new/x" ]; then # false on a noexec mount
        rm "$iosat_new/x"
        if ! iosat_error=$({ payload | tar -xzmof - -C "$iosat_new"; } 2>&1); then
            payload | gzip -t 2>/dev/null || fail "this file is damaged or incomplete; copy it again"
            fail "cannot unpack ($(echo "$iosat_error" | head -n 1)); free some memory, or set IOSAT_UNPACK_DIR"
        fi
        "$iosat_new/libexec/iosat" -I -V >/dev/null 2>&1 ||
            fail "its Python cannot run here; it needs glibc @GLIBC@ or later, so on other systems install iosat with pip"
        # If another start was faster, this fails and that copy is used.
        mv -T "$iosat_new" "$1/iosat-$iosat_build-$(id -u)" 2>/dev/null
    fi
    rm -rf "$iosat_new"
    find_copy_in "$1"
}

first_start() {
    for iosat_tool in uname id stat mktemp tail tar gzip; do
        command -v $iosat_tool >/dev/null || fail "unpacking needs $iosat_tool; install it, or use iosat's .deb or .rpm"
    done
    [ "$(uname -sm)" = "Linux $iosat_machine" ] ||
        fail "this file is for Linux $iosat_machine, and this is $(uname -sm); use the file for it, or install iosat with pip"
    [ -f "$0" ] || fail "this must be started by its path, and not from a pipe; copy it to the server first"
    iosat_new=
    trap 'rm -rf "$iosat_new"' EXIT
    trap 'exit 130' HUP INT TERM
    try_each_place unpack_in && trap - EXIT HUP INT TERM && return
    iosat_needs="is writable, allows programs and has $((2 * iosat_mib)) MiB free"
    [ -z "${IOSAT_UNPACK_DIR-}" ] || fail "cannot unpack; set IOSAT_UNPACK_DIR to a directory that exists, $iosat_needs"
    iosat_remedy="sudo mkdir -p /run/iosat && sudo mount -t tmpfs iosat /run/iosat"
    fail "cannot unpack: found no place in memory that $iosat_needs; set IOSAT_UNPACK_DIR, or make one: $iosat_remedy"
}

try_each_place find_copy_in || first_start
exec "$iosat_copy/libexec/iosat" -IBc 'import sys; del sys.argv[0]; from iotop_sat.cli.main import run; run()' "$0" "$@"
