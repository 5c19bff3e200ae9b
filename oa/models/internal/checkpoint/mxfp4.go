package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
)

// A block of MXFP4 is 32 values in 16 bytes, and an exponent.
const blockValues, blockBytes = 32, 16

// packedExperts is gpt-oss as it is published: each stack of experts is a tensor of blocks and one of their exponents,
// with outputs before inputs, and the gate's outputs alternate with up's. It offers quantised matrices, with those apart.
type packedExperts struct {
	Source
	views map[string]rowsOf
}

// rowsOf is every step-th of a stored tensor's outputs, from the first.
type rowsOf struct {
	stored      string
	first, step int
	packed      bool
}

// UnpackExperts returns the source itself unless it has such experts.
func UnpackExperts(source Source) (Source, Layout) {
	names := source.Names()
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".experts.down_proj_blocks") }) {
		return source, Layout{}
	}
	p := packedExperts{source, map[string]rowsOf{}}
	for _, name := range names {
		stem, packed := strings.CutSuffix(name, "_blocks")
		switch {
		case strings.HasSuffix(name, "_proj_scales"):
		case strings.Contains(name, ".experts.gate_up_proj") && (packed || strings.HasSuffix(name, "_bias")):
			p.views[strings.Replace(stem, "gate_up", "gate", 1)] = rowsOf{stem, 0, 2, packed}
			p.views[strings.Replace(stem, "gate_up", "up", 1)] = rowsOf{stem, 1, 2, packed}
		case strings.HasSuffix(name, ".experts.down_proj"): // not packed, and so the other way round
			p.views[name+" (not packed as the other experts are)"] = rowsOf{name, 0, 1, false}
		default:
			p.views[stem] = rowsOf{stem, 0, 1, packed}
		}
	}
	return p, Layout{Converted: true, Cache: oa.F16}
}

func (p packedExperts) Names() []string { return slices.Sorted(maps.Keys(p.views)) }

func (p packedExperts) Info(name string) (oa.DType, []int, error) {
	view := p.views[name]
	if !view.packed {
		dtype, shape, err := p.Source.Info(view.stored)
		if err == nil && view.step == 2 {
			if len(shape) != 2 || shape[1]%2 != 0 {
				return 0, nil, fmt.Errorf("tensor %q has the %w: it is %v, not [experts, 2*inner]", view.stored, oa.ErrShape, shape)
			}
			shape[1] /= 2
		}
		return dtype, shape, err
	}
	blockType, blocks, blocksErr := p.Source.Info(view.stored + "_blocks")
	scaleType, scales, scalesErr := p.Source.Info(view.stored + "_scales")
	if err := cmp.Or(blocksErr, scalesErr); err != nil {
		return 0, nil, err
	}
	if blockType != oa.U8 || scaleType != oa.U8 || len(scales) != 3 || scales[1]%view.step != 0 || !slices.Equal(blocks, append(scales, blockBytes)) {
		return 0, nil, fmt.Errorf("the blocks and scales of %q are not MXFP4: they are %v %v and %v %v", view.stored, blockType, blocks, scaleType, scales)
	}
	return oa.F32, []int{scales[0], scales[1] / view.step, scales[2] * blockValues}, nil
}

func (p packedExperts) Load(e *oa.Engine, name string) (*oa.Matrix, error) {
	_, shape, err := p.Info(name)
	if err != nil {
		return nil, err
	}
	view := p.views[name]
	load := func(ending string) *oa.Matrix {
		m := oa.Chain(p.Source.Load(e, view.stored+ending))
		if view.step == 1 {
			return m
		}
		return m.Reshape(shape[0], shape[1], 2, m.NumElements()/max(2*shape[0]*shape[1], 1)).Slice(2, view.first, view.first+1)
	}
	return tensorfile.Build(func() (*oa.Matrix, error) {
		if !view.packed {
			return oa.Reshape(load(""), shape)
		}
		blocks, blocksErr := load("_blocks").Bytes()
		scales, scalesErr := load("_scales").Bytes()
		if err := cmp.Or(blocksErr, scalesErr); err != nil {
			return nil, err
		}
		return oa.FromQuantized(e, oa.FormatMXFP4, shape, repack(blocks, scales))
	})
}

// repack puts each block's exponent first. A byte holds values 2i and 2i+1 in the file, and i and i+16 in the engine.
func repack(blocks, scales []byte) []byte {
	packed := make([]byte, 0, len(blocks)+len(scales))
	for n, exponent := range scales {
		block := blocks[n*blockBytes:][:blockBytes]
		packed = append(packed, exponent)
		for i, low := range block[:blockBytes/2] {
			high := block[blockBytes/2+i]
			packed = append(packed, low&15|high<<4, low>>4|high&0xf0)
		}
	}
	return packed
}
