# shellcheck shell=bash disable=SC2154
# Part of archive.sh: joins the objects and GCC's runtime into one.
mapfile -t roots < <(sed 's/^/-Wl,--require-defined,/' "$work/api")
# libgcc goes in too, because an older gcc's lacks arm64's atomics and knows fewer x86 features.
runtime=("$("$CXX" -print-file-name=libstdc++.a)" "$("$CXX" -print-libgcc-file-name)")

# A committed archive serves glibc and musl, linked in any way. So it brings its own unwinder, and keeps its frames' tables
# as plain data that it registers itself: musl-gcc's programs have no index of frames, and libgcc_s is often absent.
if [[ $HASH_NAME == prebuilt ]]; then
  "$CXX" -x c -O2 -fPIC -c "$root/scripts/archive/frames.c" -o "$work/frames.o"
  runtime=("$work/frames.o" "-Wl,--start-group" "${runtime[@]}" "$("$CXX" -print-file-name=libgcc_eh.a)" "-Wl,--end-group")
fi
"$CXX" -r -nostdlib -Wl,--force-group-allocation -Wl,--gc-sections "${roots[@]}" -o "$work/used.o" "$@" "${runtime[@]}"

# GCC's runtime takes no locks unless it finds a name that only glibc has. It asks for the threads' functions weakly, which
# draws none from a static library. musl also lacks the name by which it asks for the processor's features.
: >"$work/strong.s"
if [[ $HASH_NAME == prebuilt ]]; then
  "$OBJCOPY" --rename-section .eh_frame=.frames --redefine-sym __pthread_key_create=pthread_key_create \
    --redefine-sym __getauxval=getauxval "$work/used.o"
  "$NM" --undefined-only "$work/used.o" | awk '$2 ~ /^(pthread|sched)_/ { print ".globl", $2 }' >"$work/strong.s"
fi
"$CXX" -Wa,--noexecstack -c "$work/strong.s" -o "$work/strong.o"

# With the unused functions gone, a section for each of the others would only add a megabyte of headers and names.
cat >"$work/sections" <<'LD'
SECTIONS {
  .text 0 : { *(.text .text.*) }
  .gcc_except_table 0 : { *(.gcc_except_table .gcc_except_table.*) }
  .rodata 0 : { *(.rodata .rodata._Z*) . = ALIGN(8); scoria_frames = .; *(.frames) LONG(0) }
  .data.rel.ro 0 : { *(.data.rel.ro .data.rel.ro.*) }
}
LD
"$CXX" -r -nostdlib -Wl,-T,"$work/sections" -o "$work/scoria.o" "$work/used.o" "$work/strong.o"

# A unique symbol cannot be made local until it is weak.
"$NM" "$work/scoria.o" | awk '$2 == "u" { print $3 } END { print "none" }' >"$work/unique"
"$OBJCOPY" --weaken-symbols="$work/unique" "$work/scoria.o"
"$OBJCOPY" --keep-global-symbols="$work/api" --strip-debug "$work/scoria.o"

# In a committed archive, the other names go, or shrink to numbers where relocations need them.
if [[ $HASH_NAME == prebuilt ]]; then
  "$OBJCOPY" --strip-unneeded "$work/scoria.o"
  "$NM" --no-sort "$work/scoria.o" | awk '$2 ~ /^[tdrb]$/ && !seen[$3]++ { print $3, "s" ++n }' >"$work/numbers"
  "$OBJCOPY" --redefine-syms="$work/numbers" "$work/scoria.o"
fi
mv "$work/scoria.o" "$work/members"
