package tensor

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
)

// hostMemory returns the bytes that the process can hope for. Linux grants more, and then kills it for using them.
var hostMemory = sync.OnceValue(func() int64 { return memoryOf(os.DirFS("/")) })

// memoryOf returns the machine's memory and swap, or the least limit of the process's control groups if that is less.
func memoryOf(root fs.FS) int64 {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, name) // an absent file sets no bound
		return string(text)
	}
	var least int64
	for line := range strings.Lines(read("proc/meminfo")) {
		if fields := strings.Fields(line); len(fields) > 1 && (fields[0] == "MemTotal:" || fields[0] == "SwapTotal:") {
			kibibytes, _ := strconv.ParseInt(fields[1], 10, 64)
			least += kibibytes << 10
		}
	}
	if least <= 0 {
		least = math.MaxInt64
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, entry, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(entry, ":")
		file, ok := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		for group = path.Clean("/" + group); ok; group, ok = path.Dir(group), group != "/" {
			text := read(path.Join("sys/fs/cgroup", controller, group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && limit > 0 {
				least = min(least, limit)
			}
		}
	}
	return least
}
