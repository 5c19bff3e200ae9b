.PHONY: test-safety test-asan test-asan-all test-tsan test-race fuzz bench-collector build-address build-thread

SANITIZER_CXX ?= clang++-16
SANITIZER_CC ?= clang-16
SANITIZER_PACKAGES := clang-16 libclang-rt-16-dev
FUZZ_TIME ?= 10m

# The linker finds the sanitized library before cgo's own, so no Go code is compiled again.
sanitized = -count=1 -ldflags '-extld "$(SANITIZER_CC) -fsanitize=$(2) -L$(CURDIR)/build/$(1) -Wl,-rpath,$(CURDIR)/build/$(1)"'
# Without this, a report has only addresses. The sanitizers look for llvm-symbolizer, which Clang's package lacks.
SYMBOLIZE = external_symbolizer_path=$(shell command -v addr2line)
ASAN_TEST = ASAN_OPTIONS=allocator_may_return_null=1:$(SYMBOLIZE):$${ASAN_OPTIONS:-} \
  UBSAN_OPTIONS=print_stacktrace=1:$(SYMBOLIZE) \
  go test $(call sanitized,address,address -fsanitize=undefined)
# cgo tells ThreadSanitizer of the order between calls only if it is compiled for it.
TSAN_TEST = TSAN_OPTIONS=halt_on_error=1:ignore_interceptors_accesses=1:$(SYMBOLIZE) CC=$(SANITIZER_CC) \
  CGO_CFLAGS='-O1 -fsanitize=thread' CGO_LDFLAGS=-fsanitize=thread go test $(call sanitized,thread,thread)

build-address build-thread: build-%:
	scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES) $(SANITIZER_PACKAGES)
	cmake -B build/$* -G Ninja -DCMAKE_CXX_COMPILER=$(SANITIZER_CXX) -DCMAKE_BUILD_TYPE=Sanitized -DSCORIA_SANITIZE=$* \
	  $(SANITIZER_FLAGS)
	cmake --build build/$* --parallel $$(nproc)

test-safety: test-asan test-tsan test-race ## Run the safety tests under each sanitizer

test-asan: build-address ## Fuzz and inject faults, with the core under AddressSanitizer and UBSan
	$(ASAN_TEST) -run 'Fuzz|Fault' ./tests/safety $(ARGS)

test-asan-all: build-address ## Run the ops' own CPU tests in the same way, for their larger shapes
	$(ASAN_TEST) -timeout 0 -skip '/vulkan|Large' ./tests ./tenzr/... ./mila $(ARGS)

test-tsan: build-thread ## Run the concurrent tests, with the core under ThreadSanitizer
	$(TSAN_TEST) -cpu 4 -run Concurrent ./tests/safety $(ARGS)

test-race: build ## Run them under Go's race detector
	go test -count=1 -race -run Concurrent ./tests/safety ./internal/tensor $(ARGS)

fuzz: build-address build-thread ## Fuzz with new seeds, for FUZZ_TIME in each test and on each back end
	$(ASAN_TEST) -timeout 0 -run Fuzz ./tests/safety -fuzz.time=$(FUZZ_TIME) $(ARGS)
	$(TSAN_TEST) -timeout 0 -cpu 4 -run FuzzConcurrent ./tests/safety -fuzz.time=$(FUZZ_TIME) $(ARGS)
	go test -run '^$$' -fuzz FuzzLoad -fuzztime $(FUZZ_TIME) ./oa/onnx

bench-collector: build ## Measure the time in prompted collections, beside a large Go heap
	go test -run '^$$' -bench Collector -benchtime 3x ./tests/safety
