package oa

import "github.com/scoria-ml/scoria/internal/tensor"

// Device is the CPU or a Vulkan device.
type Device struct{ info tensor.Device }

// Devices lists the CPU, and then every device that Vulkan offers.
func Devices() ([]Device, error) {
	found, _, err := tensor.ListDevices("oa.Devices", true)
	var devices []Device
	for _, info := range found {
		devices = append(devices, Device{info})
	}
	return devices, err
}

// ChooseDevice returns the device that [WithDevice] would take for a spec with the default threads, and a sentence that says why.
func ChooseDevice(spec string) (device Device, reason string, err error) {
	device.info, reason, err = tensor.ChooseDevice("oa.ChooseDevice", spec, defaultThreads())
	return device, reason, err
}

// Spec returns what [WithDevice] takes for this device, such as "cpu" or "vulkan:0".
func (d Device) Spec() string { return d.info.Spec }

// Name returns the maker's name for the device.
func (d Device) Name() string { return d.info.Name }

// Detail returns the instruction set or the driver, for people to read.
func (d Device) Detail() string { return d.info.Detail }

// IsGPU reports whether the device is a GPU in hardware, rather than the CPU or a software Vulkan driver.
func (d Device) IsGPU() bool { return d.info.IsGPU() }

// Problem returns why the device cannot be used, or "" if it can.
func (d Device) Problem() string { return d.info.Problem }

// String returns the spec and the name.
func (d Device) String() string {
	if d.info.Spec == "" {
		return "no device"
	}
	return d.info.Spec + " (" + d.info.Name + ")"
}
