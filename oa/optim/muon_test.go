package optim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
	"github.com/scoria-ml/scoria/oa/safetensors"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func denseOf(m *oa.Matrix) *mat.Dense {
	values, dense := must(m.ReadF32()), mat.NewDense(m.Size(0), m.Size(1), nil)
	dense.Apply(func(i, j int, _ float64) float64 { return float64(values[i*m.Size(1)+j]) }, dense)
	return dense
}

// muonStep iterates on the singular values themselves.
func muonStep(c optim.MuonConfig, weight, mean, gradient *mat.Dense) {
	mean.Apply(func(i, j int, v float64) float64 { return c.Momentum*v + (1-c.Momentum)*gradient.At(i, j) }, mean)
	update := mat.DenseCopyOf(mean)
	if c.Nesterov {
		update.Apply(func(i, j int, v float64) float64 { return c.Momentum*v + (1-c.Momentum)*gradient.At(i, j) }, mean)
	}
	var svd mat.SVD
	var u, v, step mat.Dense
	svd.Factorize(update, mat.SVDThin)
	svd.UTo(&u)
	svd.VTo(&v)
	values := svd.Values(nil)
	floats.Scale(1/floats.Norm(values, 2), values)
	for range c.Steps {
		for i, s := range values {
			values[i] = c.Coefficients[0]*s + c.Coefficients[1]*s*s*s + c.Coefficients[2]*s*s*s*s*s
		}
	}
	step.Product(&u, mat.NewDiagDense(len(values), values), v.T())
	rows, columns := weight.Dims()
	factor := math.Sqrt(max(1, float64(rows)/float64(columns)))
	if c.MatchAdamW {
		factor = 0.2 * math.Sqrt(float64(max(rows, columns)))
	}
	weight.Apply(func(i, j int, w float64) float64 { return w*(1-c.Rate*c.WeightDecay) - c.Rate*factor*step.At(i, j) }, weight)
}

// testMuon gives each step to a new optimiser, which goes on from the state that the one before has saved.
func testMuon(t *testing.T, recorded func(name string) *oa.Matrix, config optim.MuonConfig, captured bool) {
	for _, name := range []string{"tall", "wide"} {
		weight, path := recorded("state/"+name).Clone(), filepath.Join(t.TempDir(), "muon.safetensors")
		check(t, weight.SetRequiresGrad(true))
		want, mean := denseOf(weight), denseOf(weight.FullLike(0))
		for i := range 3 {
			optimizer, gradient := must(optim.NewMuon(parameters{name: weight}, config)), recorded(fmt.Sprint("grad/", i, "/", name))
			if i > 0 {
				check(t, errorOf(nn.Load(path, optimizer)))
			}
			step := func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
				return nil, errors.Join(optimizer.ZeroGrad(), weight.Mul(in[0]).Sum(oa.AllAxes).Backward(), optimizer.Step())
			}
			if captured {
				check(t, errorOf(oa.Capture(step).Run(context.Background(), gradient)))
			} else {
				check(t, errorOf(step(gradient)))
			}
			check(t, nn.Save(path, optimizer, nil))
			muonStep(config, want, mean, denseOf(gradient))
		}
		if got := denseOf(weight); !mat.EqualApprox(got, want, 1e-5) {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
		// PyTorch iterates in BF16, and these steps are about 0.1 long.
		if got, want := denseOf(weight), denseOf(recorded("out/"+name)); floats.Distance(got.RawMatrix().Data, want.RawMatrix().Data, math.Inf(1)) > 0.01 {
			t.Errorf("%s is %v, and PyTorch's %v", name, got, want)
		}
	}
}

func TestMuon(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		all := must(safetensors.Load(e, filepath.Join("..", "nn", "testdata", "pytorch.safetensors")))
		config := optim.DefaultMuon()
		config.Rate = 0.1
		testMuon(t, func(name string) *oa.Matrix { return all["muon/"+name] }, config, false)
		if config.Nesterov, config.MatchAdamW = false, true; e.Device().Spec() == "cpu" {
			testMuon(t, func(name string) *oa.Matrix { return all["muon like adamw/"+name] }, config, true)
		}
	})
}

func TestMuonChangesNothingAfterABadLabel(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		weight := must(oa.Ones(e, []int{2, 2}))
		check(t, weight.SetRequiresGrad(true))
		optimizer := must(optim.NewMuon(parameters{"weight": weight}, optim.DefaultMuon()))
		loss := weight.CrossEntropy(must(oa.FromSlice(e, []int{2}, []int32{0, 2})))
		if err := errors.Join(loss.Backward(), optimizer.Step(), errorOf(loss.Item())); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("the label gives %v", err)
		}
		expectClose(t, "the weight", weight, 1, 1, 1, 1)
		expectClose(t, "the momentum", optimizer.State()["momentum.weight"], 0, 0, 0, 0)
		if _, err := optim.NewMuon(parameters{"bias": leaf(t, e, 1)}, optim.DefaultMuon()); !errors.Is(err, oa.ErrShape) {
			t.Errorf("a vector gives %v", err)
		}
	})
}
