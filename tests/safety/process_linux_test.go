package safety

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/scoria-ml/scoria/oa"
)

func init() {
	children["import"], children["auto"], children["growth"] = checkImport, checkAuto, printGrowth
}

func checkImport() error {
	if n := runtime.NumGoroutine(); n != 1 {
		return fmt.Errorf("%d goroutines are running", n)
	}
	// Go counts a thread before it starts.
	if all, own := len(must(os.ReadDir("/proc/self/task"))), goThreads(); all > own {
		return fmt.Errorf("%d threads are running, of which Go has started %d", all, own)
	}
	if strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), "vulkan") {
		return fmt.Errorf("a Vulkan library is loaded")
	}
	for signal := uintptr(1); signal <= 64; signal++ {
		var action [4]uintptr // the handler comes first
		if _, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, signal, 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0); errno != 0 {
			return errno
		}
		// 0 and 1 are the default and "ignore". Signals 32 and 33 belong to glibc's threads.
		if action[0] > 1 && signal != 32 && signal != 33 && runtime.FuncForPC(action[0]) == nil {
			return fmt.Errorf("signal %d has a handler that is not Go's", signal)
		}
	}
	return nil
}

func TestImportingDoesNothing(t *testing.T) { expectSilentChild(t, "import") }

func checkAuto() error {
	want := os.Getenv("SCORIA_TEST_REASON")
	if _, reason, err := oa.ChooseDevice("auto"); err != nil || !strings.Contains(reason, want) {
		return fmt.Errorf("ChooseDevice gave %q, %w", reason, err)
	}
	if _, err := oa.NewEngine(oa.WithDevice("vulkan")); err == nil || !strings.Contains(err.Error(), want) {
		return fmt.Errorf("opening Vulkan gave %w", err)
	}
	log, logged := newLog()
	e := must(oa.NewEngine(oa.WithDevice("auto"), logged))
	if sum := must(block(e, 12).Sum(-1).Item()); sum != 3 || e.Device().Spec() != "cpu" || !strings.Contains(log.String(), want) {
		return fmt.Errorf("got %v on %v, and this log: %s", sum, e.Device(), log)
	}
	return nil
}

func TestAutoTakesTheCPUWithoutVulkan(t *testing.T) {
	file := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	driver := func(library string) string {
		return file("icd.json", fmt.Sprintf(`{"file_format_version": "1.0.0", "ICD": {"library_path": %q, "api_version": "1.3.0"}}`, library))
	}
	// A file that cannot be loaded hides the real loader.
	t.Run("no loader", func(t *testing.T) {
		expectSilentChild(t, "auto", "LD_LIBRARY_PATH="+filepath.Dir(file("libvulkan.so.1", "")), "SCORIA_TEST_REASON=libvulkan.so.1")
	})
	for name, manifest := range map[string]string{
		"no driver":           filepath.Join(t.TempDir(), "absent.json"),
		"a broken manifest":   file("icd.json", `{"ICD": [`),
		"an absent library":   driver(filepath.Join(t.TempDir(), "absent.so")),
		"a truncated library": driver(file("driver.so", "\x7fELF")),
		"not a driver":        driver("libm.so.6"),
	} {
		t.Run(name, func(t *testing.T) {
			expectSilentChild(t, "auto", "VK_ICD_FILENAMES="+manifest, "VK_DRIVER_FILES="+manifest, "SCORIA_TEST_REASON=Vulkan")
		})
	}
}

func TestAForgottenEngineEndsItsThreads(t *testing.T) {
	workers := func() (count int) {
		for _, name := range must(filepath.Glob("/proc/self/task/*/comm")) {
			if text, _ := os.ReadFile(name); strings.HasPrefix(string(text), "scoria-worker") {
				count++
			}
		}
		return count
	}
	await := func(what string, holds func() bool) {
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
			if runtime.GC(); time.Now().After(deadline) {
				t.Fatalf("%s: %d workers", what, workers())
			}
		}
	}
	x := block(must(oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(40))), 4*mebibyte)
	await("while it is in use", func() bool { return workers() >= 39 })
	runtime.KeepAlive(x)
	await("once it is forgotten", func() bool { return workers() < 39 })
}
