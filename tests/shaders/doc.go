// Package shaders tests the variants of Vulkan's kernels that lavapipe's own tuning would not choose.
package shaders
