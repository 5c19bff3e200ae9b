.PHONY: test-vulkan gpu-kit

# A build of its own, because Debian's glslang leaves out cooperative matrices.
VULKAN_BUILD ?= build/matrices

test-vulkan: ## Run the native tests under each subgroup size, switch and lavapipe; ARGS go to GoogleTest
	scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES)
	scripts/vulkan-build.sh $(CACHE)/toolchain $(VULKAN_BUILD) scoria_tests
	scripts/vulkan-matrix.sh $(CACHE) $(VULKAN_BUILD)/scoria_tests $(ARGS)

gpu-kit: ## Pack the Vulkan tests and benchmarks for a GPU machine without Go
	scripts/install-packages.sh $(BUILD_PACKAGES)
	scripts/vulkan-build.sh $(CACHE)/toolchain $(VULKAN_BUILD) scoria scoria_tests
	scripts/gpu-kit/pack.sh $(VULKAN_BUILD) gpu-kit
