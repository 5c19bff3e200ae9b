.PHONY: test-vulkan

test-vulkan: build ## Run the native tests under each subgroup size, switch and lavapipe; ARGS go to GoogleTest
	scripts/install-packages.sh $(TEST_PACKAGES)
	scripts/vulkan-matrix.sh $(CACHE) $(ARGS)
