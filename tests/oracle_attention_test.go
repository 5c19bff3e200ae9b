package tests

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

// attention holds the arguments of one oa.Attention.
type attention struct {
	q, k, v           array
	bias, sinks, mask *array
	options           oa.AttentionOptions // but for its matrices
}

func (a attention) String() string {
	return fmt.Sprintf("q %v v %v %v causal %v window %v cap %v bias %v sinks %v mask %v", a.q.shape, a.v.dtype, a.v.shape,
		a.options.Causal, a.options.Window, a.options.SoftCap, a.bias != nil, a.sinks != nil, a.mask != nil)
}

// inputs returns q, k and v, then those present of the bias, the sinks and the mask.
func (a attention) inputs() []array {
	inputs := []array{a.q, a.k, a.v}
	for _, optional := range []*array{a.bias, a.sinks, a.mask} {
		if optional != nil {
			inputs = append(inputs, *optional)
		}
	}
	return inputs
}

// call takes matrices in the order of inputs.
func (a attention) call(x matrices) *oa.Matrix {
	rest := x[3:]
	next := func(optional *array) (m *oa.Matrix) {
		if optional != nil {
			m, rest = rest[0], rest[1:]
		}
		return m
	}
	options := a.options
	options.Bias, options.Sinks, options.Mask = next(a.bias), next(a.sinks), next(a.mask)
	return x[0].Attention(x[1], x[2], options)
}

func (a attention) sees(batch, head, query, key int) bool {
	behind := query + a.k.shape[1] - a.q.shape[1] - key
	return (!a.options.Causal || behind >= 0) && (a.options.Window == 0 || max(behind, -behind) < a.options.Window) &&
		(a.mask == nil || a.mask.at(batch, head, query, key) != 0) &&
		(a.bias == nil || a.bias.at(batch, head, query, key) != -inf)
}

func (a attention) resultShape() []int { return with(a.q.shape, 3, a.v.shape[3]) }

func (a attention) result() array { return a.solve(zerosOf(a.q.dtype, a.resultShape()))[0] }

func zerosOf(dtype oa.DType, shape []int) array {
	return array{dtype, shape, make([]float64, count(shape))}
}

// line returns the last axis at those positions of the others, which broadcast.
func line(a array, index ...int) []float64 {
	flat, last := 0, len(a.shape)-1
	for axis, extent := range a.shape[:last] {
		flat = flat*extent + index[len(index)-last+axis]%extent
	}
	return a.data[flat*a.shape[last]:][:a.shape[last]]
}

// solve returns the result, then the gradients of its dot product with g for all inputs but the mask.
func (a attention) solve(g array) []array {
	answers := []array{zerosOf(a.q.dtype, a.resultShape())}
	for _, in := range a.inputs() {
		if in.dtype != oa.Bool {
			answers = append(answers, zerosOf(in.dtype, in.shape))
		}
	}
	for _, i := range positions(a.q.shape[:3]) {
		a.solveQuery(answers, line(g, i...), i[0], i[1], i[2])
	}
	return answers
}

func (a attention) solveQuery(answers []array, g []float64, batch, query, head int) {
	type pair struct {
		key          int
		logit, slope float64
	}
	keyHead, q := head*a.k.shape[2]/a.q.shape[2], line(a.q, batch, query, head)
	scale := cmp.Or(a.options.Scale, 1/math.Sqrt(float64(max(len(q), 1))))
	var pairs []pair
	total := 0.0
	for key := range a.k.shape[1] {
		if !a.sees(batch, head, query, key) {
			continue
		}
		p := pair{key, scale * floats.Dot(q, line(a.k, batch, key, keyHead)), scale}
		if limit := a.options.SoftCap; limit != 0 {
			bent := math.Tanh(p.logit / limit)
			p.logit, p.slope = limit*bent, scale*(1-bent*bent)
		}
		if a.bias != nil {
			p.logit += a.bias.at(batch, head, query, key)
		}
		pairs, total = append(pairs, p), total+math.Exp(p.logit)
	}
	if pairs == nil {
		return
	}
	if a.sinks != nil {
		total += math.Exp(a.sinks.data[head])
	}
	result := line(answers[0], batch, query, head)
	for _, p := range pairs {
		floats.AddScaled(result, math.Exp(p.logit)/total, line(a.v, batch, p.key, keyHead))
	}
	mean := floats.Dot(g, result)
	for _, p := range pairs {
		weight := math.Exp(p.logit) / total
		pull := weight * (floats.Dot(g, line(a.v, batch, p.key, keyHead)) - mean)
		floats.AddScaled(line(answers[1], batch, query, head), pull*p.slope, line(a.k, batch, p.key, keyHead))
		floats.AddScaled(line(answers[2], batch, p.key, keyHead), pull*p.slope, q)
		floats.AddScaled(line(answers[3], batch, p.key, keyHead), weight, g)
		if a.bias != nil {
			keys := line(answers[4], batch, head, query)
			keys[p.key%len(keys)] += pull
		}
	}
	if a.sinks != nil {
		answers[len(answers)-1].data[head] -= math.Exp(a.sinks.data[head]) / total * mean
	}
}

// problem asks for the result, and the gradients of the first few inputs.
func (a attention) problem(g array, variables int) problem {
	return problem{
		name: a.String(), inputs: append(a.inputs(), g), want: a.solve(g)[:1+variables], slack: gradientSlack,
		call: func(x matrices) matrices { return pullBack(x, variables, x[len(x)-1], a.call) },
	}
}
