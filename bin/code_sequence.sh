#!/bin/sh
# Encode a folder of PLY frames, decode them, and measure each. Run it again to resume.
#
#   bin/code_sequence.sh FRAMES OUT [options of pcenhance encode]
#
# --weights, --tmc3, --device, --threads and --quiet reach decoding too.
# It writes OUT/streams/, OUT/decoded/ and OUT/quality/, which has a JSON file for each frame.
set -u

if [ $# -lt 2 ]; then
    echo "usage: $0 FRAMES OUT [options of pcenhance encode]" >&2
    exit 2
fi
frames=$1 out=$2 status=0
shift 2

# Status 1 means that some frames failed, and the others are still worth finishing.
step() {
    pcenhance "$@"
    code=$?
    [ $code -le 1 ] || exit $code
    [ $code -eq 0 ] || status=1
}

# Of the options, keep those that decoding shares with encoding.
decode() {
    takes_value=
    for word; do
        shift
        if [ -n "$takes_value" ]; then
            set -- "$@" "$word"
            takes_value=
            continue
        fi
        case $word in
        --weights | --tmc3 | --device | --threads) set -- "$@" "$word" && takes_value=1 ;;
        --weights=* | --tmc3=* | --device=* | --threads=* | --quiet | -q) set -- "$@" "$word" ;;
        esac
    done
    step decode "$out/streams" --out-dir "$out/decoded" --skip-existing "$@"
}

step encode "$frames"/*.ply --out-dir "$out/streams" --skip-existing "$@"
[ -d "$out/streams" ] || exit 1
decode "$@"

mkdir -p "$out/quality" || exit
for frame in "$frames"/*.ply; do
    name=$(basename "$frame" .ply)
    decoded=$out/decoded/$name.ply figures=$out/quality/$name.json
    if [ -f "$decoded" ] && [ ! -s "$figures" ]; then
        step eval "$frame" "$decoded" --stream "$out/streams/$name.bin" --json >"$figures"
    fi
done
exit $status
