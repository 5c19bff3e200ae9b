package ggufmodel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gguf"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Text is what a file says of a model besides its layers. A model from GGUF keeps its own.
type Text struct {
	Name       string
	Tokenizer  *tokenizer.Tokenizer
	Template   string // for chats, in place of the tokenizer's
	Begin, End []int32
	Penalty    float32 // on repeated tokens; zero for none
}

// Write writes the model as a GGUF file, and reports the bytes of tensors that are written, and their total.
func (q *Quantiser) Write(path string, text Text, progress func(done, total int64)) error {
	plan := q.planExport
	if q.file != nil {
		plan = q.planCopy
	}
	metadata, tensors, err := plan(text)
	if err != nil {
		return err
	}
	metadata["general.file_type"], metadata["general.quantization_version"] = q.mix.fileType, uint32(2)
	if text.Template != "" {
		metadata["tokenizer.chat_template"] = text.Template
		delete(metadata, "tokenizer.chat_template.tool_use")
		delete(metadata, "tokenizer.chat_templates")
	}
	counted := &meter{progress: progress}
	for i, t := range tensors {
		counted.total += int64(byteSize(quant.Format(t.Format), t.Shape))
		tensors[i].Write = func(w io.Writer) error {
			counted.Writer = w
			return t.Write(counted)
		}
	}
	return gguf.Write(path, metadata, tensors)
}

type meter struct {
	io.Writer
	done, total int64
	progress    func(done, total int64)
}

func (m *meter) Write(data []byte) (int, error) {
	n, err := m.Writer.Write(data)
	if m.done += int64(n); m.progress != nil {
		m.progress(m.done, m.total)
	}
	return n, err
}

// convert leaves a tensor as it is if it has the format already, since a second rounding would only lose more.
func (f *File) convert(ctx context.Context, w io.Writer, t gguf.Info, format quant.Format) error {
	if quant.Format(t.Format) != format {
		return encode(ctx, w, format, t.Shape, f.rows(t))
	}
	data, err := f.file.Data(t.Name)
	if err == nil {
		_, err = io.Copy(w, data)
	}
	return cmp.Or(err, ctx.Err())
}

func (q *Quantiser) planCopy(Text) (map[string]any, []gguf.Tensor, error) {
	changed := map[string]string{} // the model's names, by the file's
	for own := range q.Changed {
		changed[q.file.stored[own].Name] = own
	}
	var tensors []gguf.Tensor
	for _, name := range q.file.file.Names() {
		stored, _ := q.file.file.Info(name) // it is listed
		format := q.mix.formatOf(name, stored.Shape, q.model)
		info := gguf.Info{Name: name, Format: gguf.Format(format), Shape: stored.Shape}
		tensors = append(tensors, gguf.Tensor{Info: info, Write: func(w io.Writer) error {
			if own, is := changed[name]; is {
				return q.write(w, own, format, stored.Shape, inPlace)
			}
			return q.file.convert(q.ctx, w, stored, format)
		}})
	}
	metadata := q.file.file.Metadata()
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return key == "general.alignment" || strings.HasPrefix(key, "quantize.imatrix.")
	})
	return metadata, tensors, nil
}

func (q *Quantiser) planExport(text Text) (map[string]any, []gguf.Tensor, error) {
	x := &export{
		architecture: architectureOf(q.modelType), Description: q.description, modelType: q.modelType, config: q.Config,
		metadata: map[string]any{}, factors: map[string][]float32{}, shapes: map[string][]int{},
	}
	if x.architecture == nil {
		return nil, nil, fmt.Errorf("writing the model_type %q as GGUF is %w", q.modelType, oa.ErrUnsupported)
	}
	if q.modelType == "gemma3" {
		x.config, _ = q.Config.Within("text_config") // the family has read it
	}
	tensors, err := q.exportTensors(x)
	if err != nil {
		return nil, nil, err
	}
	if err := x.describe(); err != nil {
		return nil, nil, err
	}
	if err := x.checkRoundTrip(); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(x.factors)) {
		factors := x.factors[name]
		info, read := gguf.Info{Name: name, Shape: []int{len(factors)}}, func(int, int) ([]float32, error) { return factors, nil }
		tensors = append(tensors, gguf.Tensor{Info: info, Write: func(w io.Writer) error { return encode(q.ctx, w, quant.F32, info.Shape, read) }})
	}
	vocabulary, err := text.Tokenizer.GGUF(x.Vocabulary)
	if err != nil {
		return nil, nil, err
	}
	vocabulary.Architecture, vocabulary.Name = x.name, nameFor(text.Name, vocabulary.Name)
	addSpecial(&vocabulary, text.Begin, text.End)
	writeVocabulary(x.metadata, vocabulary)
	if x.metadata["general.type"] = "model"; text.Penalty > 0 && text.Penalty != 1 {
		x.metadata[penaltyKey] = text.Penalty
	}
	return x.metadata, tensors, nil
}

// nameFor returns general.name. llama.cpp tokenizes differently where that speaks of Phi-3, so it must do so exactly if
// the tokenizer has asked for such a name.
func nameFor(model, asked string) string {
	lower := strings.ToLower(model)
	if isPhi := strings.Contains(lower, "phi-3") || strings.Contains(lower, "phi3"); isPhi != (asked != "") {
		return asked
	}
	return model
}

func (q *Quantiser) exportTensors(x *export) (tensors []gguf.Tensor, err error) {
	add := func(stored, name string, shape []int, from func(int) int) {
		in := q.model
		in.tied = in.tied && x.head != requiredHead
		format := q.mix.formatOf(stored, shape, in)
		info := gguf.Info{Name: stored, Format: gguf.Format(format), Shape: shape}
		tensors = append(tensors, gguf.Tensor{Info: info, Write: func(w io.Writer) error { return q.write(w, name, format, shape, from) }})
		x.shapes[stored] = shape
	}
	for _, name := range q.Names() {
		_, shape, _ := q.Info(name) // it is listed
		switch stored := q.names.toGGUF(name); {
		case stored == "" || stored == head && x.head == noHead && !q.model.tied:
			return nil, x.cannot("it has no place for tensor %q", name)
		case q.model.tied && (stored == head || stored == embedding):
			if add(embedding, name, shape, inPlace); x.head == requiredHead {
				add(head, name, shape, inPlace)
			}
		case strings.Contains(stored, joinedExperts):
			inner := shape[1] / 2
			shape[1] = inner
			for half, part := range []string{"ffn_gate_exps", "ffn_up_exps"} {
				add(strings.Replace(stored, joinedExperts, part, 1), name, shape, func(i int) int { return (i/inner*2+half)*inner + i%inner })
			}
		case x.rotatesPairs && (strings.Contains(stored, ".attn_q.") || strings.Contains(stored, ".attn_k.")):
			add(stored, name, shape, pairsTogether(q.headWidth()))
		default:
			add(stored, name, shape, inPlace)
		}
	}
	return tensors, nil
}

func (q *Quantiser) headWidth() int {
	_, shape, err := q.Info(q.names.fromGGUF("blk.0.attn_output.weight"))
	if layers := attentions(q.description.Model); err == nil && len(layers) > 0 {
		return shape[1] / layers[0].Heads
	}
	return 1 // such a model is refused
}

// pairsTogether makes neighbours of the features of a head that turn together, which were half a head apart.
func pairsTogether(headWidth int) func(int) int {
	return func(i int) int {
		within := i % headWidth
		return i - within + within/2 + within%2*(headWidth/2)
	}
}
