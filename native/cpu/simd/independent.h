#pragma once

// Says that no turn of the next loop reads what another writes, so that it is vectorised even where it works in place.
#ifdef __clang__
#define SCORIA_INDEPENDENT_TURNS _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define SCORIA_INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif
