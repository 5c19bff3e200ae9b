.PHONY: prebuilt check-prebuilt test-install test-arm64 dist

TOOLCHAIN := $(CACHE)/toolchain
ARCHS ?= amd64 arm64
ARM64_PACKAGES := qemu-user
# Emulation is slow, so the sweeps stop after their first seed.
ARM64_TESTS := TestPitfalls|TestCast|TestArithmetic|TestPhilox|TestFusion|TestEpilogueCorners|TestACapturedTraining
ARM64_TESTS := $(ARM64_TESTS)|TestManyGoroutines|TestQuantizedExperts|TestSweep/cpu/^0_
# These run again on a processor that has the dot products of bytes.
ARM64_DOT_TESTS := TestAQuantizedRow|TestQuantizedProducts$$|TestQuantizedExperts

prebuilt: ## Rebuild the committed archives with the pinned toolchain; ARCHS=arm64 picks one
	scripts/install-packages.sh cmake ninja-build
	scripts/prebuilt.sh $(TOOLCHAIN) $(ARCHS)

check-prebuilt: ## Fail unless the committed archives are current, small, and link against glibc 2.28
	@scripts/check-prebuilt.sh $(TOOLCHAIN) $(ARCHS)

test-install: ## Build and run programs outside the checkout, with only Go and gcc
	go test -count=1 ./tests/install -consumers $(ARGS)

test-arm64: ## Test the committed arm64 archive under qemu; ARGS=./tenzr/plax picks other tests
	scripts/install-packages.sh $(ARM64_PACKAGES)
	scripts/test-prebuilt.sh $(TOOLCHAIN) arm64 $(or $(ARGS),-run '$(ARM64_TESTS)' ./tests)
	ARM64_CPU=neoverse-n1 scripts/test-prebuilt.sh $(TOOLCHAIN) arm64 -run '$(ARM64_DOT_TESTS)' ./tests

dist: ## Pack the last commit into dist/scoria-VERSION.tar.gz
	mkdir -p dist
	git archive --prefix=scoria/ --output=dist/scoria-$$(git describe --tags --always).tar.gz HEAD
