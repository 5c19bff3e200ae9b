# shellcheck shell=bash disable=SC2154
# Part of archive.sh. Every Mac has libc++, and all names but the C API's are hidden, so the objects go in as they are.
number=100
for object; do cp "$object" "$work/members/$((number++)).o"; done
