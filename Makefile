# `make help` lists the targets. Tools are installed under CACHE, outside the tree.
.DEFAULT_GOAL := test
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/scoria
PEERS ?= $(CACHE)/peers
PYTHON := $(PEERS)/bin/python
LINTERS := $(CACHE)/linters
GOLANGCI_LINT := $(CACHE)/bin/golangci-lint
# Its cached findings hold absolute paths, so those of another checkout would escape this one's nolint comments.
export GOLANGCI_LINT_CACHE := $(CACHE)/golangci-lint-findings$(CURDIR)
CLANG_FORMAT ?= clang-format-16
CLANG_TIDY ?= clang-tidy-16
CMAKE_FLAGS ?=
# A variable that chooses another Vulkan driver for the Go tests, except the ops' own, such as scripts/install-lavapipe.sh prints.
GO_TEST_DRIVER ?=

BUILD_PACKAGES := g++ cmake ninja-build glslang-tools libvulkan-dev libhwy-dev libgtest-dev
TEST_PACKAGES := mesa-vulkan-drivers vulkan-validationlayers
LINT_PACKAGES := clang-format-16 clang-tidy-16
LOWER_ISAS = baseline $(shell grep -qsw avx2 /proc/cpuinfo && echo avx2)
CXX_FILES = $(shell find native -name '*.cc' -o -name '*.h') bench/peaks.c
GO_PEERS := bench/gopeers

.PHONY: help test build lint lint-go lint-cxx lint-python format linters golangci-lint check-generated
.PHONY: packages peers bench test-bench

help: ## List the targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 18

# It gathers every variable of these makefiles that is named *_PACKAGES.
packages: ## Install in one go the Debian packages that building, testing and linting need
	scripts/install-packages.sh $(sort $(foreach list,$(filter %_PACKAGES,$(.VARIABLES)),$(if $(filter file,$(origin $(list))),$($(list)))))

build: ## Build the core into cgo/local, where Go prefers it to the committed archive
	scripts/install-packages.sh $(BUILD_PACKAGES)
	CMAKE_GENERATOR=$$(type -P ninja >/dev/null && echo Ninja || echo 'Unix Makefiles') cmake -B build $(CMAKE_FLAGS)
	cmake --build build --parallel $$(nproc)

# Go's test cache does not see a variable that only the core reads, hence -count=1.
test: build ## Install missing Debian packages, build, and run every test
	scripts/install-packages.sh $(TEST_PACKAGES)
	ctest --test-dir build --output-on-failure
	$(GO_TEST_DRIVER) SCORIA_VULKAN_VALIDATE=1 go test -count=1 $$(go list ./... | grep -v '/scoria/tests$$')
	SCORIA_VULKAN_VALIDATE=1 go test -count=1 ./tests
	for isa in $(LOWER_ISAS); do \
	  echo "CPU tests with SCORIA_CPU_ISA=$$isa"; \
	  SCORIA_CPU_ISA=$$isa go test -count=1 -skip /vulkan ./tests; \
	  SCORIA_CPU_ISA=$$isa go test -count=1 -skip /vulkan -run Convolution ./oa/onnx; \
	done

lint: lint-python lint-go lint-cxx ## Run every linter and check the formatting

lint-go: golangci-lint
	$(GOLANGCI_LINT) run ./...
	cd $(GO_PEERS) && $(GOLANGCI_LINT) run ./...

# clang-tidy needs the build's compile commands and shaders.
lint-cxx: build
	scripts/install-packages.sh $(LINT_PACKAGES)
	@$(CLANG_FORMAT) --dry-run --Werror $(CXX_FILES)
	python3 scripts/tidy.py $(CLANG_TIDY) build
	$(CLANG_TIDY) --quiet bench/peaks.c -- -Wno-unknown-pragmas

lint-python: linters
	$(LINTERS)/bin/ruff check
	$(LINTERS)/bin/ruff format --check
	git ls-files -z --cached --others --exclude-standard '*.py' | xargs -0 $(LINTERS)/bin/mypy

format: linters ## Format all Go, C++ and Python
	scripts/install-packages.sh $(LINT_PACKAGES)
	gofmt -w .
	@$(CLANG_FORMAT) -i $(CXX_FILES)
	$(LINTERS)/bin/ruff check --select I --fix --quiet
	$(LINTERS)/bin/ruff format

linters:
	@scripts/install-venv.sh $(LINTERS) scripts/lint-requirements.txt

golangci-lint:
	@scripts/install-golangci-lint.sh $(GOLANGCI_LINT)

check-generated: ## Fail if `go generate` changes a file
	@scripts/check-generated.sh

peers: ## Install the pinned Python libraries that the benchmarks compare with
	@scripts/install-venv.sh $(PEERS) bench/requirements.txt

bench: peers ## Compare with them and rewrite docs/benchmarks.md; ARGS=--help lists the options
	$(PYTHON) bench/compare.py $(ARGS)

# The linters' environment has NumPy, and spares CI the download of the other peers.
test-bench: linters ## Test the comparison itself, against NumPy
	$(LINTERS)/bin/python -m unittest discover --buffer --start-directory bench
	$(LINTERS)/bin/python bench/compare.py --no-save --peers numpy --rounds 1 --seconds 0 gemm_odd sort

-include make/*.mk
