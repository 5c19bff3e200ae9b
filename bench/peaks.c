// Prints, as JSON, the machine's F32 FMA peak and its memory bandwidth on OMP_NUM_THREADS threads.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__AVX512F__)
enum { kLanes = 16 };
#elif defined(__AVX__)
enum { kLanes = 8 };
#else
enum { kLanes = 4 };
#endif
typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

// Twelve independent sums cover the latency of two FMA units, and fit into sixteen registers.
enum { kSums = 12, kRepeats = 1 << 20, kTasks = 64, kTrials = 5, kStreams = 4 };

// Far larger than a cache.
static const int64_t kBufferBytes = (int64_t)1 << 30;
static Vector* buffer;
// Volatile, so that the compiler can neither fold the work nor drop it.
static volatile float factor = 0.5F, sink;

static void consume(const Vector* sums, int count) {
  Vector total = {0};
  for (int i = 0; i < count; i++) total += sums[i];
  for (int lane = 0; lane < kLanes; lane++) sink = total[lane];
}

// Each kind of task returns its operations or bytes.
static double multiplyAdd(int task) {
  const Vector x = (Vector){0} + factor;
  Vector sums[kSums];
  for (int i = 0; i < kSums; i++) sums[i] = x + (float)(task + i);
  for (int repeat = 0; repeat < kRepeats; repeat++) {
#pragma GCC unroll 12
    for (int i = 0; i < kSums; i++) sums[i] = sums[i] * x + x;
  }
  consume(sums, kSums);
  return 2.0 * kLanes * kSums * kRepeats;
}

// Several streams at once keep more of the prefetcher busy than one.
static double readMemory(int task) {
  const int64_t length = kBufferBytes / kTasks / kStreams / (int64_t)sizeof(Vector);
  const Vector* from = buffer + length * kStreams * task;
  Vector sums[kStreams] = {0};
  for (int64_t i = 0; i < length; i++) {
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; stream++) sums[stream] += from[stream * length + i];
  }
  consume(sums, kStreams);
  return (double)kBufferBytes / kTasks;
}

static double copyMemory(int task) {
  const int64_t bytes = kBufferBytes / 2 / kTasks;
  char* from = (char*)buffer + bytes * task;
  memcpy(from + kBufferBytes / 2, from, bytes);
  return 2.0 * (double)bytes;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double bestGigaRate(double (*run)(int task)) {
  double best = 0;
  for (int trial = 0; trial < kTrials; trial++) {
    const double start = now();
    double work = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : work)
    for (int task = 0; task < kTasks; task++) work += run(task);
    const double rate = work / (now() - start) / 1e9;
    if (rate > best) best = rate;
  }
  return best;
}

int main(void) {
  buffer = aligned_alloc(sizeof(Vector), kBufferBytes);
  if (buffer == NULL) {
    perror("peaks: cannot allocate 1 GiB");
    return 1;
  }
  memset(buffer, 1, kBufferBytes);
  printf("{\"fma_gflops\": %.1f, ", bestGigaRate(multiplyAdd));
  printf("\"read_gbs\": %.1f, ", bestGigaRate(readMemory));
  printf("\"copy_gbs\": %.1f}\n", bestGigaRate(copyMemory));
  free(buffer);
  return 0;
}
