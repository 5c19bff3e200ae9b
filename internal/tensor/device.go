package tensor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// DeviceKind matches the core's DeviceInfo::Kind.
type DeviceKind int

// The kinds of device.
const (
	CPU DeviceKind = iota
	DiscreteGPU
	IntegratedGPU
	OtherGPU
	Software
)

// Device describes the CPU or a Vulkan device.
type Device struct {
	Index   int // 0 is the CPU, and Vulkan's devices follow
	Spec    string
	Name    string
	Detail  string
	Kind    DeviceKind
	Problem string // why it cannot be used, if it cannot
	gflops  int    // a guess, which only ranks devices
}

// IsGPU reports whether the device is a Vulkan device in hardware.
func (d Device) IsGPU() bool { return d.Kind != CPU && d.Kind != Software }

// ListDevices returns the CPU and then Vulkan's devices, and why there are none of those, if so.
func ListDevices(name string, withVulkan bool) (devices []Device, absence string, err error) {
	absence, text, err := describeDevices(name, withVulkan)
	for fields := range Rows(text) {
		kind, _ := strconv.Atoi(fields[3])
		gflops, _ := strconv.Atoi(fields[5])
		devices = append(devices, Device{len(devices), fields[0], fields[1], fields[2], DeviceKind(kind), fields[4], gflops})
	}
	return devices, absence, err
}

func describeDevices(name string, withVulkan bool) (absence, lines string, err error) {
	var record abi.Call
	opening.enter(nil)
	text, status := cgo.Devices(&record, withVulkan)
	opening.leave()
	if status != abi.OK {
		return "", "", statusError(name, status, &record)
	}
	absence, lines, _ = strings.Cut(text, "\n")
	return absence, lines, nil
}

// freeBytes asks the driver what this process may still take of a GPU's memory. It is zero if the GPU has gone.
func (d Device) freeBytes() (bytes int64) {
	_, text, _ := describeDevices("", true)
	for fields := range Rows(text) {
		if fields[0] == d.Spec {
			bytes, _ = strconv.ParseInt(fields[6], 10, 64)
		}
	}
	return bytes
}

// gflopsPerCore guesses at the CPU back end's products, by instruction set.
var gflopsPerCore = map[string]int{"avx512": 110, "avx2": 50}

const baselineGFLOPs = 20

// ChooseDevice returns the device that a spec stands for, and the reason. The threads are those that the CPU would get.
func ChooseDevice(name, spec string, threads int) (device Device, reason string, err error) {
	number, numbered := strings.CutPrefix(spec, "vulkan:")
	index, err := strconv.ParseUint(number, 10, 31)
	if spec != "auto" && spec != "cpu" && spec != "vulkan" && (!numbered || err != nil) {
		return device, "", Errorf(abi.ErrArgument, name, `unknown device %q: use "auto", "cpu", "vulkan" or "vulkan:N"`, spec)
	}
	devices, absence, err := ListDevices(name, spec != "cpu")
	if err != nil {
		return device, "", err
	}
	cpu, candidates := devices[0], devices[1:]
	if numbered && len(candidates) > 0 {
		if int(index) >= len(candidates) {
			return device, "", Errorf(abi.ErrNoDevice, name, "there is no %s: Vulkan lists %d device(s)", spec, len(candidates))
		}
		candidates = candidates[index:][:1]
	}
	for _, candidate := range candidates {
		if candidate.Problem != "" {
			absence = fmt.Sprintf("%s (%s) cannot be used: %s", candidate.Spec, candidate.Name, candidate.Problem)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(d Device) bool { return d.Problem != "" })
	slices.SortStableFunc(candidates, func(a, b Device) int { return cmp.Compare(b.gflops, a.gflops) })

	switch {
	case spec == "cpu":
		return cpu, "it was asked for", nil
	case spec != "auto" && len(candidates) == 0:
		return device, "", Errorf(abi.ErrNoDevice, name, "no Vulkan device: %s", absence)
	case spec != "auto":
		return candidates[0], "it was asked for", nil
	case len(candidates) > 0 && candidates[0].IsGPU():
		device, reason = faster(cpu, candidates[0], threads)
		return device, reason, nil
	}
	return cpu, cmp.Or(absence, "Vulkan offers only a software driver, which is slower than the CPU back end"), nil
}

func faster(cpu, gpu Device, threads int) (device Device, reason string) {
	// Past the first few, two threads are likely to share a core.
	gflops := (threads + min(threads, 4)) * cmp.Or(gflopsPerCore[cpu.Detail], baselineGFLOPs) / 2
	if gpu.gflops > gflops {
		return gpu, fmt.Sprintf("it should be the fastest, at about %d GFLOP/s to the CPU's %d", gpu.gflops, gflops)
	}
	return cpu, fmt.Sprintf("its %d threads should reach about %d GFLOP/s, and %s (%s) only %d",
		threads, gflops, gpu.Spec, gpu.Name, gpu.gflops)
}
