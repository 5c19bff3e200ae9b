# shellcheck shell=bash disable=SC2154
# Part of archive.sh: joins the objects and GCC's runtime into one. The C library and winpthreads stay out, so that users
# link those that belong to their own MinGW.
runtime=()
for library in libstdc++.a libgcc_eh.a libgcc.a; do runtime+=("$("$CXX" -print-file-name=$library)"); done
python3 -B "$root/scripts/archive/join_coff.py" "$work/members/scoria.o" "$work/api" "$@" "${runtime[@]}"
