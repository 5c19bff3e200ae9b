#pragma once
#include <fcntl.h>
#include <sys/mman.h>
inline const volatile unsigned char* knobs() {
  static auto* p =
      (const volatile unsigned char*)mmap(nullptr, 4096, PROT_READ, MAP_SHARED, open("/tmp/knob", O_RDONLY), 0);
  return p;
}
