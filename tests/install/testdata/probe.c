// Uses what a C library or a linker could break in an archive: threads, locks, exceptions, and looking for Vulkan.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scoria.h"
#include "scoria_ops.h"

#define X(name) k##name,
enum { SCORIA_OPS(X) };
enum { kF32 = 11, kSide = 512 };

static scoria_call call;
static float values[kSide * kSide];

static void expect(int holds, const char* what) {
  if (holds) return;
  printf("%s failed: %s\n", what, call.message);
  exit(1);
}

int main(void) {
  char* devices;
  expect(scoria_devices(&call, 1, &devices) == 0 && strstr(devices, "\ncpu\t"), "listing the devices");
  expect(scoria_engine_open(&call, -1, 3, 0) == 0, "opening the CPU");

  const int64_t shape[] = {kSide, kSide};
  scoria_tensor x, sum;
  for (int i = 0; i < kSide * kSide; i++) values[i] = 2;
  expect(scoria_upload(&call, kF32, shape, 2, values, 1, &x) != 0 && strstr(call.message, "bytes"), "an exception");
  expect(scoria_upload(&call, kF32, shape, 2, values, sizeof values, &x) == 0, "an upload");
  const scoria_handle terms[] = {x.handle, x.handle};
  expect(scoria_apply(&call, kAdd, terms, 2, NULL, 0, NULL, 0, &sum, 1) == 0, "a sum");
  expect(scoria_download(&call, sum.handle, values, sizeof values) == 0, "a download");
  for (int i = 0; i < kSide * kSide; i++) expect(values[i] == 4, "the sum's value");
  expect(scoria_engine_do(&call, SCORIA_ENGINE_RELEASE_CACHE, 0) == 0, "releasing memory");
  expect(scoria_engine_do(&call, SCORIA_ENGINE_CLOSE, 0) == 0, "closing");
  return 0;
}
