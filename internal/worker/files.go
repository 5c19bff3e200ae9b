package worker

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

const shapesFile = "shapes.json"

// Tensor is an input of a workload.
type Tensor struct {
	Shape  []int
	Values []float32
}

// WriteInputs saves a workload's inputs for the other libraries, one at a time.
func WriteInputs(folder string, count int, read func(i int) (Tensor, error)) error {
	shapes := make([][]int, count)
	for i := range count {
		input, err := read(i)
		if err != nil {
			return err
		}
		shapes[i] = input.Shape
		if err := writeValues(inputPath(folder, i), input.Values); err != nil {
			return err
		}
	}
	text, err := json.Marshal(shapes)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, shapesFile), text, 0o600)
}

// ReadInputs returns what WriteInputs saved.
func ReadInputs(folder string) ([]Tensor, error) {
	text, err := os.ReadFile(filepath.Join(folder, shapesFile))
	if err != nil {
		return nil, err
	}
	var shapes [][]int
	if err := json.Unmarshal(text, &shapes); err != nil {
		return nil, err
	}
	inputs := make([]Tensor, len(shapes))
	for i, shape := range shapes {
		data, err := os.ReadFile(inputPath(folder, i))
		if err != nil {
			return nil, err
		}
		inputs[i] = Tensor{shape, make([]float32, len(data)/4)}
		if _, err := binary.Decode(data, binary.LittleEndian, inputs[i].Values); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func inputPath(folder string, i int) string {
	return filepath.Join(folder, fmt.Sprintf("input%d.f32", i))
}

func writeValues(path string, values []float32) error {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
