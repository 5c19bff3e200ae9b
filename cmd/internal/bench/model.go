package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/scoria-ml/scoria/internal/system"
	"github.com/scoria-ml/scoria/oa/models"
)

// Models returns workloads of a language model with Mistral 7B's shape and random 4-bit weights, named model/CASE. The
// small one has a single such layer, and so runs the same kernels on any GPU.
func Models() []Workload {
	whole := modelShape{layers: 32, width: 4096, heads: 32, keyHeads: 8, inner: 14336, vocabulary: 32000}
	small := whole
	small.layers, small.vocabulary = 1, 4000
	return append(modelWorkloads("7b", whole, 64, 512), modelWorkloads("small", small, 64, 512)...)
}

func modelWorkloads(size string, shape modelShape, drawn, prompted int) []Workload {
	var read, blockWeights float64
	for _, t := range shape.tensors() {
		if t.Name != embeddingTensor { // a token reads one row of that
			read += float64(bytesOf(t))
		}
		if t.Name != embeddingTensor && t.Name != headTensor {
			blockWeights += product(t.Shape...)
		}
	}
	return []Workload{
		{
			Name: "model/decode_" + size, Summary: fmt.Sprintf("one of %d greedy tokens, Q4_K", drawn),
			Bytes: read, Calls: drawn, prepare: generating(shape, 1, drawn),
		},
		{
			Name: "model/prompt_" + size, Summary: fmt.Sprintf("a prompt of %d tokens, Q4_K", prompted),
			Flops: 2 * blockWeights * float64(prompted), prepare: generating(shape, prompted, 1),
		},
	}
}

func generating(shape modelShape, prompted, drawn int) func(*Instance) step {
	return func(in *Instance) step {
		m, err := loadRandom(in, shape)
		if in.err = err; err != nil {
			return nil
		}
		prompt := make([]int32, prompted)
		in.answer = func() (ids []float32, err error) {
			// No step finds its prompt in the cache, and none guesses ahead.
			for i := range prompt {
				prompt[i] = (prompt[i] + int32(i) + 1) % int32(shape.vocabulary)
			}
			options := models.GenerateOptions{MaxTokens: drawn, IgnoreEnd: true, NoSpeculation: true}
			for token, err := range m.GenerateFromIDs(in.ctx, prompt, options) {
				if err != nil {
					return nil, err
				}
				ids = append(ids, float32(token.ID))
			}
			return ids, nil
		}
		return func() (result, error) {
			_, err := in.answer()
			return nil, err
		}
	}
}

type temporaryFolder string

func (f temporaryFolder) Close() error { return os.RemoveAll(string(f)) }

func loadRandom(in *Instance, shape modelShape) (m *models.Decoder, err error) {
	folder, err := os.MkdirTemp("", "scoria-bench")
	if err != nil {
		return nil, err
	}
	// Where a mapped file outlives its name, even a killed run leaves nothing.
	defer func() {
		if system.RemovesOpenFiles {
			err = errors.Join(err, os.RemoveAll(folder))
		} else {
			in.owned = append(in.owned, temporaryFolder(folder))
		}
	}()
	path := filepath.Join(folder, "random.gguf")
	if err := shape.write(in.ctx, path); err != nil {
		return nil, err
	}
	if m, err = models.LoadDecoder(in.ctx, in.engine, path); err != nil {
		return nil, err
	}
	if in.owned = append(in.owned, m); m.Placement().CPUBytes > 0 {
		return nil, fmt.Errorf("the time would not be the device's: %v", m.Placement())
	}
	return m, nil
}
