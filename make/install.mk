.PHONY: prebuilt check-prebuilt check-links check-platforms test-install test-arm64 test-windows test-musl dist release

TOOLCHAIN := $(CACHE)/toolchain
PLATFORMS ?= linux_amd64 linux_arm64 windows_amd64 darwin_arm64
LINK_PACKAGES := qemu-user musl-tools gcc-mingw-w64-x86-64-posix
# Emulation is slow, so the sweeps stop after their first seed.
ARM64_TESTS := TestPitfalls|TestCast|TestArithmetic|TestPhilox|TestFusion|TestEpilogueCorners|TestACapturedTraining
ARM64_TESTS := $(ARM64_TESTS)|TestManyGoroutines|TestQuantizedExperts|TestSweep/cpu/^0_
# These run again on a processor that has the dot products of bytes.
ARM64_DOT_TESTS := TestAQuantizedRow|TestQuantizedProducts$$|TestQuantizedExperts

prebuilt: ## Rebuild the committed archives with the pinned toolchain; PLATFORMS=linux_arm64 picks one
	scripts/install-packages.sh cmake ninja-build
	scripts/prebuilt.sh $(TOOLCHAIN) $(PLATFORMS)

check-prebuilt: ## Fail unless the committed archives are current and small
	@scripts/check-prebuilt.sh $(PLATFORMS)

check-links: ## Link a small program with each committed archive, and run it on glibc 2.28 and on musl
	scripts/install-packages.sh $(LINK_PACKAGES)
	scripts/check-links.sh $(TOOLCHAIN) $(PLATFORMS)

check-platforms: ## Type-check all Go code and tests for Windows and macOS, without cgo
	go test -count=1 ./tests/install -run OtherPlatforms -platforms 'windows/amd64 darwin/arm64'

test-install: ## Build and run programs outside the checkout, with only Go and gcc
	go test -count=1 ./tests/install -consumers $(ARGS)

test-arm64: ## Test the committed arm64 archive under qemu; ARGS=./tenzr/plax picks other tests
	scripts/install-packages.sh qemu-user
	scripts/test-prebuilt.sh $(TOOLCHAIN) linux_arm64 $(or $(ARGS),-run '$(ARM64_TESTS)' ./tests)
	ARM64_CPU=neoverse-n1 scripts/test-prebuilt.sh $(TOOLCHAIN) linux_arm64 -run '$(ARM64_DOT_TESTS)' ./tests

test-windows: ## Run the CPU tests under Wine, and compare a training run with Linux's; ARGS=./tests picks some
	scripts/test-prebuilt.sh $(TOOLCHAIN) windows_amd64 $(or $(ARGS),./...)
	scripts/windows/compare-training.sh $(TOOLCHAIN)

test-musl: ## Run CPU tests on musl, the C library of Alpine; ARGS=./... picks others
	scripts/install-packages.sh musl-tools
	TEST_CC=musl-gcc scripts/test-prebuilt.sh $(TOOLCHAIN) linux_amd64 $(or $(ARGS),./tests)

release: check-prebuilt ## Build the command for every platform into dist/release, with checksums
	scripts/release.sh $(TOOLCHAIN) $(PLATFORMS)

dist: ## Pack the last commit into dist/scoria-VERSION.tar.gz
	mkdir -p dist
	git archive --prefix=scoria/ --output=dist/scoria-$$(git describe --tags --always).tar.gz HEAD
