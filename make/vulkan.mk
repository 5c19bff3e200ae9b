.PHONY: test-vulkan test-vulkan-audit amd-statistics gpu-kit

# A build of its own, because Debian's glslang leaves out cooperative matrices.
VULKAN_BUILD ?= build/matrices

test-vulkan: ## Run the native tests under each subgroup size, switch and lavapipe; ARGS go to GoogleTest
	scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES)
	scripts/vulkan-build.sh $(CACHE)/toolchain $(VULKAN_BUILD) scoria_tests
	scripts/vulkan-matrix.sh $(CACHE) $(VULKAN_BUILD)/scoria_tests $(ARGS)
	SCORIA_VULKAN_TUNING=vectors=1 go test -count=1 ./tests/shaders -run SameBits -rows 3

AUDITED_TESTS := TestSameAnswersAsTransformers/^qwen3_moe$$/vulkan

test-vulkan-audit: build ## Check the barriers of a model against what its shaders really read and write
	SCORIA_VULKAN_VALIDATE=1 SCORIA_VULKAN_AUDIT=1 go test -count=1 $(or $(ARGS),-run '$(AUDITED_TESTS)' ./oa/models)

gpu-kit: ## Pack the Vulkan tests and benchmarks for a GPU machine without Go
	scripts/install-packages.sh $(BUILD_PACKAGES)
	scripts/vulkan-build.sh $(CACHE)/toolchain $(VULKAN_BUILD) scoria scoria_tests
	scripts/gpu-kit/pack.sh $(VULKAN_BUILD) gpu-kit

amd-statistics: ## Compile the pipelines for pretended AMD chips, and print registers, spills and occupancy; ARGS names chips
	scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES)
	scripts/vulkan-build.sh $(CACHE)/toolchain $(VULKAN_BUILD) scoria scoria_tests
	scripts/amd/compile.sh $(CACHE)/radv $(VULKAN_BUILD) $(ARGS)
