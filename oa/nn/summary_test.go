package nn_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func ExampleSummarize() {
	e := enginetest.Must(oa.Default())
	model := nn.Sequential{enginetest.Must(nn.NewLinear(e, 4, 8)), nn.ReLU(), enginetest.Must(nn.NewLinear(e, 8, 2))}
	x := enginetest.Must(oa.Zeros(e, []int{32, 4}))
	fmt.Println(enginetest.Must(nn.Summarize(model, func() *oa.Matrix { return model.Forward(x) })))
	// Output:
	// name      type           shape      parameters  bytes
	// (model)   nn.Sequential  -> [32 2]  58
	// 0         nn.Linear      -> [32 8]  40
	//   weight  F32            [8 4]                  128    trainable
	//   bias    F32            [8]                    32     trainable
	// 1         nn.Func        -> [32 8]  0
	// 2         nn.Linear      -> [32 2]  18
	//   weight  F32            [2 8]                  64     trainable
	//   bias    F32            [2]                    8      trainable
	// 58 parameters: 58 trainable, 0 frozen; 0 elements in buffers; 232 bytes
}

type summarized struct {
	First *nn.Linear    `nn:"first"`
	Norm  *nn.BatchNorm `nn:"norm"`
	Tied  *nn.Linear    `nn:"tied"`
	Last  *nn.Linear    `nn:"last"`
}

func (m *summarized) State() map[string]*oa.Matrix { return nn.TaggedState(m) }

func TestSummaryFindsTheOutputAmongAModulesValues(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	first, second := enginetest.Must(nn.NewLSTM(e, 4, 6, nn.RecurrentConfig{})), enginetest.Must(nn.NewLSTM(e, 6, 3, nn.RecurrentConfig{}))
	x := enginetest.Must(oa.Ones(e, []int{5, 2, 4}))
	s := enginetest.Must(nn.Summarize(nn.Group{"a": first, "b": second}, func() *oa.Matrix { return second.Forward(first.Forward(x)) }))
	if !slices.Equal(s.Modules[1].Output, []int{5, 2, 6}) || !slices.Equal(s.Modules[2].Output, []int{5, 2, 3}) {
		t.Errorf("got\n%v", s)
	}
}

func TestSummaryCountsAndChangesNothing(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := &summarized{
		First: enginetest.Must(nn.NewLinear(e, 4, 32)), Norm: enginetest.Must(nn.NewBatchNorm(e, 5, 1e-5)),
		Last: &nn.Linear{Weight: enginetest.Must(oa.Ones(e, []int{3, 32})).Quantize(oa.FormatQ8_0)},
	}
	m.Tied = &nn.Linear{Weight: m.First.Weight}
	x, before := enginetest.Must(oa.Ones(e, []int{2, 5, 4})), e.Stats().Dispatches
	s := enginetest.Must(nn.Summarize(m, func() *oa.Matrix { return m.Last.Forward(m.Norm.Forward(m.First.Forward(x))).Flatten() }))
	if s.Trainable != 160+10 || s.Frozen != 96 || s.Buffers != 10 || s.Bytes != 4*180+3*34 || e.Stats().Dispatches != before {
		t.Errorf("got\n%v\nafter %d kernels", s, e.Stats().Dispatches-before)
	}
	for i, want := range [][]int{{30}, {2, 5, 32}, {2, 5, 32}, nil, {2, 5, 3}} {
		if !slices.Equal(s.Modules[i].Output, want) {
			t.Errorf("%q gives %v, want %v", s.Modules[i].Name, s.Modules[i].Output, want)
		}
	}
	if _, err := nn.Summarize(m, func() *oa.Matrix { return m.Last.Forward(x) }); err == nil {
		t.Error("a forward pass that fails was accepted")
	}
}
