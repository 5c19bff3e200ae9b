package bench

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// TuningPath returns the file in which the Vulkan back end looks for a device's tuning, and makes its folder.
func TuningPath(device oa.Device) (string, error) {
	if !strings.HasPrefix(device.Spec(), "vulkan") {
		return "", errors.New("only a Vulkan device can be tuned: choose one with --device")
	}
	folder := os.Getenv("SCORIA_VULKAN_CACHE")
	switch folder {
	case "off":
		return "", errors.New("SCORIA_VULKAN_CACHE is off, so a tuning could not be stored")
	case "":
		caches, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		folder = filepath.Join(caches, "scoria", "vulkan")
	}
	name := []byte(device.Name())
	for i, c := range name {
		if (c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') {
			name[i] = '-'
		}
	}
	return filepath.Join(folder, string(name)+".tuning"), os.MkdirAll(folder, 0o700)
}

// StoreTuning replaces the file with one that holds these settings.
func StoreTuning(path, settings string) error {
	content := "scoria-vulkan-tuning 1\n" + settings + "\n"
	return tensorfile.WriteFile(path, []byte(content))
}
