#!/bin/sh
# Makes report.png. Needs wgprune and Chromium on the PATH.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

wgprune explain scaled_transpose.cl --global 4096,4096 --arg n=4096 --device rtx-3090 \
    --at 32x8 --against 8x32 --html "$scratch/report.html" > /dev/null

# Chromium will not start as root inside its sandbox.
[ "$(id -u)" -eq 0 ] && set -- --no-sandbox
chromium "$@" --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$scratch/profile" --hide-scrollbars \
    --window-size=1180,1184 --screenshot="$scratch/page.png" "file://$scratch/report.html" 2> /dev/null
python -c 'import sys; from PIL import Image; Image.open(sys.argv[1]).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save("report.png", optimize=True)' \
    "$scratch/page.png"
