package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa/gguf"
)

const (
	embeddingTensor = "token_embd.weight"
	headTensor      = "output.weight"
	// Tensors are stretches of this many values, since quantising billions would take minutes.
	stockValues = 1 << 18
)

// modelShape is that of a Llama.
type modelShape struct{ layers, width, heads, keyHeads, inner, vocabulary int }

func (s modelShape) tensors() []gguf.Info {
	var all []gguf.Info
	add := func(name string, format gguf.Format, shape ...int) {
		all = append(all, gguf.Info{Name: name, Format: format, Shape: shape})
	}
	add(embeddingTensor, gguf.Q4K, s.vocabulary, s.width)
	keyWidth := s.width / s.heads * s.keyHeads
	for i := range s.layers {
		name := func(part string) string { return fmt.Sprintf("blk.%d.%s.weight", i, part) }
		add(name("attn_norm"), gguf.F32, s.width)
		add(name("attn_q"), gguf.Q4K, s.width, s.width)
		add(name("attn_k"), gguf.Q4K, keyWidth, s.width)
		add(name("attn_v"), gguf.Q4K, keyWidth, s.width)
		add(name("attn_output"), gguf.Q4K, s.width, s.width)
		add(name("ffn_norm"), gguf.F32, s.width)
		add(name("ffn_gate"), gguf.Q4K, s.inner, s.width)
		add(name("ffn_up"), gguf.Q4K, s.inner, s.width)
		add(name("ffn_down"), gguf.Q4K, s.width, s.inner)
	}
	add("output_norm.weight", gguf.F32, s.width)
	add(headTensor, gguf.Q6K, s.vocabulary, s.width)
	return all
}

func bytesOf(t gguf.Info) int { return quant.Format(t.Format).Bytes(int(product(t.Shape...))) }

func (s modelShape) metadata() map[string]any {
	const ordinary, unknown, control, byteToken = 1, 2, 3, 6
	tokens, types := []string{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for i := range 256 {
		tokens, types = append(tokens, fmt.Sprintf("<0x%02X>", i)), append(types, byteToken)
	}
	for len(tokens) < s.vocabulary {
		tokens, types = append(tokens, fmt.Sprint("▁", len(tokens))), append(types, ordinary)
	}
	return map[string]any{
		"general.architecture": "llama", "llama.context_length": uint32(4096), "llama.block_count": uint32(s.layers),
		"llama.embedding_length": uint32(s.width), "llama.feed_forward_length": uint32(s.inner),
		"llama.attention.head_count": uint32(s.heads), "llama.attention.head_count_kv": uint32(s.keyHeads),
		"llama.attention.layer_norm_rms_epsilon": float32(normEpsilon),

		"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": types,
		"tokenizer.ggml.scores": make([]float32, len(tokens)),
	}
}

// write makes a GGUF file whose norms are ones, and whose other weights are normal.
func (s modelShape) write(ctx context.Context, path string) error {
	random := rand.New(rand.NewPCG(1, 2))
	normal := make([]float32, stockValues)
	for i := range normal {
		normal[i] = 0.02 * float32(random.NormFloat64())
	}
	stocks := map[gguf.Format][]byte{}
	for format, values := range map[gguf.Format][]float32{gguf.F32: slices.Repeat([]float32{1}, s.width), gguf.Q4K: normal, gguf.Q6K: normal} {
		stocks[format] = make([]byte, quant.Format(format).Bytes(len(values)))
		if err := quant.Encode(quant.Format(format), stocks[format], values); err != nil {
			return err
		}
	}
	var tensors []gguf.Tensor
	for _, t := range s.tensors() {
		tensors = append(tensors, gguf.Tensor{Info: t, Write: func(w io.Writer) (err error) {
			stock, block := stocks[t.Format], quant.Format(t.Format).BlockBytes()
			for left := bytesOf(t); left > 0 && err == nil; {
				stretch := stock[random.IntN(len(stock)/block)*block:]
				var written int
				written, err = w.Write(stretch[:min(left, len(stretch))])
				left -= written
			}
			return cmp.Or(err, ctx.Err())
		}})
	}
	return gguf.Write(path, s.metadata(), tensors)
}
