package tests

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/oa"
)

func productRows() []row {
	type m = *oa.Matrix
	linear := func(name string, weight, bias input, traits trait) row {
		return row{
			name, []input{fractions(2, n, 5), weight, bias},
			func(x matrices) m { return x[0].Linear(x[1], x[2]) },
			func(x []array) array { return zip(productNT(x[0], x[1]), x[2], add) },
			traits,
		}
	}
	epilogue := func(x matrices, diagonal m) m {
		return x[0].MatMulNTEpilogue(x[1], oa.MatmulEpilogue{
			Alpha: 1.5, Beta: 1, RowScale: x[2], ColScale: x[3], ColOp: oa.ScaleDivide,
			ClampMin: new(0.25), ClampMax: new(2.0), PowExponent: new(1.5), DiagOutput: diagonal,
		})
	}
	finished := func(x []array) array {
		product := productNT(x[0], x[1])
		return tabulate(product.dtype, product.shape, func(i []int) float64 {
			return math.Pow(min(max((product.at(i...)*1.5+1)*x[2].at(i[0])/x[3].at(i[1]), 0.25), 2), 1.5)
		})
	}
	factors := []input{fractions(n, 3), fractions(5, 3), positives(n), positives(5)}
	return []row{
		binaryRow("MatMulNT", fractions(n, 5), fractions(3, 5), m.MatMulNT, productNT),
		binaryRow("MatMulNT/depth n", fractions(2, n), fractions(3, n), m.MatMulNT, productNT),
		binaryRow("MatMul", fractions(2, 1, n, 5), fractions(3, 5, 2), m.MatMul,
			func(a, b array) array { return productNT(a, b.permuted(0, 2, 1)) }),
		binaryRow("MatMul/one right matrix", fractions(2, 3, 5), fractions(5, n), m.MatMul,
			func(a, b array) array { return productNT(a, b.permuted(1, 0)) }),
		linear("Linear", fractions(3, 5), reals(3), 0),
		linear("Linear/F16 weights", fractions(3, 5).of(oa.F16), reals(3).of(oa.F16), onlyF32),
		linear("Linear/BF16 weights", fractions(3, 5).of(oa.BF16), reals(3), onlyF32),
		binaryRow("Linear/vector", fractions(n), fractions(3, n), func(x, w m) m { return x.Linear(w, nil) },
			func(x, w array) array { return productNT(x.reshaped(1, x.shape[0]), w).reshaped(3) }),
		{"MatMulNTEpilogue", factors, func(x matrices) m { return epilogue(x, nil) }, finished, 0},
		{
			"MatMulNTEpilogue/diagonal", append([]input{reals(n)}, factors...),
			func(x matrices) m { return oa.Chain(x[0], epilogue(x[1:], x[0]).Err()) },
			func(x []array) array {
				result := finished(x[1:])
				return tabulate(x[0].dtype, x[0].shape, func(i []int) float64 { return result.at(i[0], i[0]) })
			},
			writes,
		},
	}
}

func layerRows() []row {
	type m = *oa.Matrix
	rope := func(name string, table input) row {
		return row{
			name, []input{reals(2, n, 2, 4), table, table},
			func(x matrices) m { return x[0].RoPE(x[1], x[2]) },
			func(x []array) array {
				return tabulate(x[0].dtype, x[0].shape, func(i []int) float64 {
					partner, sign := x[0].at(i[0], i[1], i[2], (i[3]+2)%4), 2*indicator(i[3] >= 2)-1
					return x[0].at(i...)*x[1].at(i[1], i[3]%2) + sign*partner*x[2].at(i[1], i[3]%2)
				})
			},
			0,
		}
	}
	// The optional inputs are a mask, or a bias and sinks.
	attend := func(name string, keys int, options oa.AttentionOptions, optional ...input) row {
		over := func(x []array) attention {
			a := attention{q: x[0], k: x[1], v: x[2], options: options}
			switch len(optional) {
			case 1:
				a.mask = &x[3]
			case 2:
				a.bias, a.sinks = &x[3], &x[4]
			}
			return a
		}
		return row{
			name, append([]input{fractions(2, n, 4, 3), fractions(2, keys, 2, 3), fractions(2, keys, 2, 2)}, optional...),
			over(make([]array, 5)).call, func(x []array) array { return over(x).result() }, 0,
		}
	}
	return []row{
		binaryRow("RMSNorm", reals(2, n, 5), reals(5), func(x, w m) m { return x.RMSNorm(w, 0.25) },
			func(x, w array) array { return rmsNorm(x, w, 0.25) }),
		{
			"LayerNorm", []input{reals(2, n, 5), reals(5), reals(5)},
			func(x matrices) m { return x[0].LayerNorm(x[1], x[2], 0.25) },
			func(x []array) array { return layerNorm(x[0], x[1], x[2], 0.25) },
			0,
		},
		unary("SwiGLU", reals(n, 6), m.SwiGLU,
			func(x array) array { return zip(narrow(x, 1, 0, 3).apply(silu), narrow(x, 1, 3, 6), mul) }),
		rope("RoPE", fractions(n, 2).fixed()),
		rope("RoPE/learnt tables", fractions(n, 2)),
		attend("Attention", 5, oa.AttentionOptions{}),
		attend("Attention/causal", 5, oa.AttentionOptions{Causal: true, Scale: 0.5}),
		attend("Attention/fewer keys", 2, oa.AttentionOptions{Causal: true}),
		attend("Attention/masked", 3, oa.AttentionOptions{}, reals(2, 1, n, 3).of(oa.Bool).holding(1, 0, 1, 0, 0, 0, 1)),
		attend("Attention/window and cap", 5, oa.AttentionOptions{Window: 2, SoftCap: 0.8}),
		attend("Attention/bias and sinks", 3, oa.AttentionOptions{Causal: true}, fractions(4, 1, 3), fractions(4)),
	}
}

func lossRows() []row {
	type m = *oa.Matrix
	loss := func(name string, x, target input, call func(x, target m) m, each func(x, target float64) float64) row {
		return binaryRow(name, x, target, call, func(x, target array) array { return fold(zip(x, target, each), -1, mean) }).
			but(refusesEmpty)
	}
	entropy := func(x, y float64) float64 { return -y*math.Log(sigmoid(x)) - (1-y)*math.Log(sigmoid(-x)) }
	return []row{
		loss("MSELoss", reals(n, 3), reals(n, 3), m.MSELoss, func(x, y float64) float64 { return (x - y) * (x - y) }),
		loss("L1Loss", reals(n, 3), reals(n, 3).holding(0, 1), m.L1Loss, func(x, y float64) float64 { return math.Abs(x - y) }),
		loss("BCEWithLogitsLoss", reals(n, 3), reals(n, 3).holding(0, 1, 0.25), m.BCEWithLogitsLoss, entropy),
		loss("BCEWithLogitsLoss/sure and right", reals(n).holding(200, -200), reals(n).holding(1, 0).fixed(),
			m.BCEWithLogitsLoss, entropy),
		binaryRow("CrossEntropy", reals(n, 5), reals(n).of(oa.I32).holding(4, -1, 0, 2), m.CrossEntropy,
			func(logits, labels array) array {
				counted := floats.Count(func(label float64) bool { return label >= 0 }, labels.data)
				picked := gatherLastDim(logSoftmax(logits, 1), labels.reshaped(len(labels.data), 1))
				return fold(picked, -1, func(logP []float64) float64 { return -floats.Sum(logP) / float64(counted) })
			}).but(refusesEmpty),
	}
}
