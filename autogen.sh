#!/bin/sh
# Makes the configure script.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install
