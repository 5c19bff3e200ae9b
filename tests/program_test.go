package tests

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/scoria-ml/scoria/oa"
)

// view is the model of a matrix: some storage, and the position in it of each element.
type view struct {
	storage *[]float64
	places  array
}

func fresh(a array) view {
	next := -1.0
	places := tabulate(a.dtype, a.shape, func([]int) float64 { next++; return next })
	return view{storage: new(slices.Clone(a.data)), places: places}
}

func (v view) values() array {
	return v.places.apply(func(place float64) float64 { return (*v.storage)[int(place)] })
}

func (v view) at(places array) view { return view{v.storage, places} }

func (v view) isDense() bool {
	return slices.IsSorted(v.places.data) && floats.Max(v.places.data)-v.places.data[0] == float64(len(v.places.data)-1)
}

// isStrided reports whether some strides reach the places.
func (v view) isStrided() bool {
	origin := make([]int, len(v.places.shape))
	for flat, index := range positions(v.places.shape) {
		place := v.places.data[0]
		for axis, i := range index {
			place += float64(i) * (v.places.at(with(origin, axis, 1)...) - v.places.data[0])
		}
		if place != v.places.data[flat] {
			return false
		}
	}
	return true
}

// step is one call. It returns the matrix that it makes, or else the one that it writes.
type step struct {
	call  func(x matrices) *oa.Matrix
	makes bool
}

func (s step) run(x matrices) (matrices, error) {
	m := s.call(x)
	if s.makes {
		x = append(x, m)
	}
	return x, m.Err()
}

// author draws a random program, and follows it in the model. All values are small whole numbers, so F32 is exact.
type author struct {
	*rapid.T
	dtype oa.DType
	rank  int
	views []view
	open  []int // the views that may be used
	steps []step
}

func newAuthor(t *rapid.T, dtypes ...oa.DType) *author {
	return &author{T: t, dtype: rapid.SampledFrom(dtypes).Draw(t, "dtype"), rank: rapid.IntRange(2, 3).Draw(t, "rank")}
}

// choose returns a number below the limit. Rapid's own ranges favour their ends too much to reach long chains.
func (a *author) choose(limit int) int { return seeded(rapid.Int().Draw(a.T, "choice")).IntN(limit) }

func (a *author) array() array {
	shape := make([]int, a.rank)
	for axis := range shape {
		shape[axis] = []int{1, 2, 4, 4, 4, 6}[a.choose(6)]
	}
	return noise(seeded(a.choose(1000)), oa.I32, 5, shape...).typed(a.dtype)
}

func (a *author) adopt(v view) int {
	a.views, a.open = append(a.views, v), append(a.open, len(a.views))
	return len(a.views) - 1
}

func (a *author) make(text string, v view, call func(matrices) *oa.Matrix) int {
	a.Logf("x%d = %s %v", len(a.views), text, v.places.shape)
	a.steps = append(a.steps, step{call, true})
	return a.adopt(v)
}

func isSmall(result array) bool { return floats.Norm(result.data, inf) < 500 }

func (a *author) compute(text string, result array, call func(matrices) *oa.Matrix) {
	if isSmall(result) && len(result.data) < 1000 {
		a.make(text, fresh(result), call)
	}
}

func (a *author) write(text string, i int, result array, call func(matrices) error) {
	if !isSmall(result) {
		return
	}
	a.Logf("x%d.%s", i, text)
	for flat, place := range a.views[i].places.data {
		(*a.views[i].storage)[int(place)] = result.data[flat]
	}
	a.steps = append(a.steps, step{call: func(x matrices) *oa.Matrix { return oa.Chain(x[i], call(x)) }})
}

// any favours recent views, so that there are chains to fuse.
func (a *author) any() int {
	if a.choose(2) == 0 {
		return a.open[len(a.open)-1]
	}
	return a.open[a.choose(len(a.open))]
}

func (a *author) narrow(i, axis, length int) int {
	v := a.views[i]
	start := a.choose(v.places.shape[axis] - length + 1)
	return a.make(fmt.Sprintf("x%d.Narrow(%d, %d, %d)", i, axis, start, start+length),
		v.at(narrow(v.places, axis, start, start+length)),
		func(x matrices) *oa.Matrix { return x[i].Narrow(axis, start, start+length) })
}

// fitting returns a view that broadcasts to the shape. It often overlaps the target, shifted or transposed.
func (a *author) fitting(shape []int) int {
	i := a.open[a.choose(len(a.open))]
	for axis, want := range shape {
		if have := a.views[i].places.shape[axis]; have > want {
			i = a.narrow(i, axis, want)
		} else if have < want && have > 1 {
			i = a.narrow(i, axis, 1)
		}
	}
	return i
}

// extend adds a few steps.
func (a *author) extend() {
	kinds := []func(int, view){
		a.addView, a.addView, a.addArithmetic, a.addArithmetic, a.addRearrangement, a.addWrite, a.addWrite,
		a.addIndexing,
	}
	i := a.any()
	kinds[a.choose(len(kinds))](i, a.views[i])
}

func (a *author) addView(i int, v view) {
	order, axis := seeded(a.choose(100)).Perm(a.rank), a.choose(a.rank)
	switch shape := permutation(v.places.shape, order); a.choose(3) {
	case 0:
		a.make(fmt.Sprintf("x%d.Permute(%v)", i, order), v.at(v.places.permuted(order...)),
			func(x matrices) *oa.Matrix { return x[i].Permute(order...) })
	case 1:
		a.narrow(i, axis, 1+a.choose(v.places.shape[axis]))
	default:
		if shape[axis]%2 == 0 {
			shape[axis] /= 2
			shape[a.choose(a.rank)] *= 2
		}
		reshaped := v.at(v.places.reshaped(shape...))
		if !reshaped.isStrided() {
			reshaped = fresh(reshaped.values())
		}
		a.make(fmt.Sprintf("x%d.Reshape", i), reshaped, func(x matrices) *oa.Matrix { return x[i].Reshape(shape...) })
	}
}

var arithmetic = []struct {
	name    string
	oracle  func(a, b float64) float64
	call    func(a, b *oa.Matrix) *oa.Matrix
	inPlace func(a, b *oa.Matrix) error
}{
	{"Add", add, (*oa.Matrix).Add, (*oa.Matrix).AddInPlace},
	{"Sub", sub, (*oa.Matrix).Sub, (*oa.Matrix).SubInPlace},
	{"Mul", mul, (*oa.Matrix).Mul, (*oa.Matrix).MulInPlace},
}

func (a *author) addArithmetic(i int, v view) {
	values, axis := v.values(), a.choose(a.rank)
	switch a.choose(6) {
	case 0:
		a.compute(fmt.Sprintf("x%d.Abs().SubScalar(2)", i),
			values.apply(func(x float64) float64 { return math.Abs(x) - 2 }),
			func(x matrices) *oa.Matrix { return x[i].Abs().SubScalar(2) })
	case 1:
		a.compute(fmt.Sprintf("x%d.Sum(%d)", i, axis), fold(values, axis, floats.Sum),
			func(x matrices) *oa.Matrix { return x[i].Sum(axis) })
	case 2:
		j, turned := a.fitting(values.shape), [][]int{2: {1, 0}, 3: {0, 2, 1}}[a.rank]
		if other := a.views[j].values(); other.shape[a.rank-1] == values.shape[a.rank-1] {
			a.compute(fmt.Sprintf("x%d times x%d transposed", i, j), productNT(values, other),
				func(x matrices) *oa.Matrix { return x[i].MatMul(x[j].Permute(turned...)) })
		}
	default:
		j, op := a.fitting(values.shape), arithmetic[a.choose(3)]
		a.compute(fmt.Sprintf("x%d.%s(x%d)", j, op.name, i), zip(a.views[j].values(), values, op.oracle),
			func(x matrices) *oa.Matrix { return op.call(x[j], x[i]) })
	}
}

func (a *author) addRearrangement(i int, v view) {
	values, axis := v.values(), a.choose(a.rank)
	switch a.choose(6) {
	case 0:
		a.compute(fmt.Sprintf("x%d.Clone()", i), values, func(x matrices) *oa.Matrix { return x[i].Clone() })
	case 1:
		a.compute(fmt.Sprintf("x%d.Transpose(0, -1)", i), values.permuted([][]int{2: {1, 0}, 3: {2, 1, 0}}[a.rank]...),
			func(x matrices) *oa.Matrix { return x[i].Transpose(0, -1) })
	case 2:
		twice := values.along(axis, 2*values.shape[axis], func(line []float64) []float64 {
			return slices.Repeat(line, 2)
		})
		a.compute(fmt.Sprintf("Concat(x%d twice, %d)", i, axis), twice,
			func(x matrices) *oa.Matrix { return oa.Chain(oa.Concat(matrices{x[i], x[i]}, axis)) })
	case 3:
		a.compute(fmt.Sprintf("x%d through I8", i),
			values.apply(func(x float64) float64 { return float64(int8(int(x))) }),
			func(x matrices) *oa.Matrix { return x[i].Cast(oa.I32).Cast(oa.I8).Cast(a.dtype) })
	case 4:
		stretched := tabulate(a.dtype, with(values.shape, axis, 2*values.shape[axis]), func(at []int) float64 {
			return values.at(with(at, axis, at[axis]/2)...)
		})
		a.compute(fmt.Sprintf("x%d.RepeatInterleave(2, %d)", i, axis), stretched,
			func(x matrices) *oa.Matrix { return x[i].RepeatInterleave(2, axis) })
	default:
		constant := a.array()
		a.compute("a constant", constant, func(x matrices) *oa.Matrix { return constant.on(x[i].Engine()) })
	}
}

// addIndexing adds ops that read or write other positions than their own.
func (a *author) addIndexing(i int, v view) {
	values, j := v.values(), a.fitting(v.places.shape)
	other := a.views[j].values()
	switch kind := a.choose(4); {
	case kind == 0 && a.rank == 2:
		a.compute(fmt.Sprintf("x%d.GatherLastDim(x%d)", i, j), gatherLastDim(values, zip(other, values, add)),
			func(x matrices) *oa.Matrix { return x[i].GatherLastDim(x[j].Add(x[i]).Cast(oa.I32)) })
	case kind == 1 && v.isDense() && slices.Equal(other.shape, values.shape):
		last := values.shape[0] - 1
		backwards := tabulate(oa.I32, values.shape[:1], func(at []int) float64 { return float64(last - at[0]) })
		a.write(fmt.Sprintf("SetRows(backwards, x%d)", j), i,
			tabulate(a.dtype, values.shape, func(at []int) float64 { return other.at(with(at, 0, last-at[0])...) }),
			func(x matrices) error { return x[i].SetRows(backwards.on(x[i].Engine()), x[j]) })
	case kind == 2 && a.rank == 2 && a.dtype == oa.F32 && other.shape[0] == values.shape[0]:
		column := a.narrow(i, 1, 1)
		a.write(fmt.Sprintf("receives the diagonal of x%d times its transpose", j), column,
			fold(zip(other, other, mul), 1, floats.Sum),
			func(x matrices) error {
				return x[j].MatMulNTEpilogue(x[j], oa.MatmulEpilogue{Alpha: 1, DiagOutput: x[column]}).Err()
			})
	default:
		axis := a.choose(a.rank)
		best, _ := topK(values, 2, axis)
		a.compute(fmt.Sprintf("TopK(x%d, 2, %d)", i, axis), best, func(x matrices) *oa.Matrix {
			return must(oa.TopK(x[i], 2, axis)).Values
		})
	}
}

func (a *author) addWrite(i int, v view) {
	values := v.values()
	switch a.choose(7) {
	case 0:
		place := a.choose(len(values.data))
		values.data[place] = 7
		a.write(fmt.Sprintf("Set(%d, 7)", place), i, values, func(x matrices) error { return x[i].Set(place, 7) })
	case 1:
		a.write("Zero()", i, values.apply(func(float64) float64 { return 0 }), func(x matrices) error {
			return x[i].Zero()
		})
	case 2:
		a.write("AddScalarInPlace(3)", i, values.apply(func(x float64) float64 { return x + 3 }),
			func(x matrices) error { return x[i].AddScalarInPlace(3) })
	case 3, 4:
		if j := a.fitting(values.shape); len(a.views[j].places.data) == len(values.data) {
			a.write(fmt.Sprintf("CopyFrom(x%d)", j), i, a.views[j].values(), func(x matrices) error {
				return x[i].CopyFrom(x[j])
			})
		}
	default:
		j, op := a.fitting(values.shape), arithmetic[a.choose(3)]
		a.write(fmt.Sprintf("%sInPlace(x%d)", op.name, j), i, zip(values, a.views[j].values(), op.oracle),
			func(x matrices) error { return op.inPlace(x[i], x[j]) })
	}
}

func (a *author) expectView(m *oa.Matrix, i int) {
	a.Helper()
	expectWithin(a, fmt.Sprint("x", i), m, a.views[i].values(), 0)
}
