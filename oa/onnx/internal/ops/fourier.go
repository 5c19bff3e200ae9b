package ops

import (
	"math"
	"math/bits"

	"github.com/scoria-ml/scoria/oa"
)

// directLength is the longest transform that is one product with a matrix. That is quicker than the many small steps of
// an FFT, whose outer levels longer transforms use.
const directLength = 512

// signal holds complex numbers. The imaginary part is nil if they are real.
type signal struct{ re, im matrix }

func (s signal) each(f function) signal {
	if s.im == nil {
		return signal{re: f(s.re)}
	}
	return signal{f(s.re), f(s.im)}
}

func (s signal) conjugate() signal {
	if s.im == nil {
		return s
	}
	return signal{s.re, s.im.Neg()}
}

// times multiplies by complex numbers, with a product of real ones.
func (s signal) times(t signal, by combination) signal {
	re, im := by(s.re, t.re), by(s.re, t.im)
	if s.im == nil {
		return signal{re, im}
	}
	return signal{re.Sub(by(s.im, t.im)), im.Add(by(s.im, t.re))}
}

// cosine returns cos(2π steps/n) for I64 steps from 0 up. The angle is reduced in integers, to keep its precision.
func cosine(steps matrix, n int, dtype oa.DType) matrix {
	fromHalf := remainder(steps, like(steps, float64(n))).Scale(2).SubScalar(float64(n)).Abs()
	return fromHalf.Scale(2).SubScalar(float64(n)).Cast(dtype).Scale(math.Pi / 2 / float64(n)).Sin()
}

// roots returns exp(-2πi steps/n).
func roots(steps matrix, n int, dtype oa.DType) signal {
	return signal{cosine(steps, n, dtype), cosine(steps.Scale(4).AddScalar(float64(n)), 4*n, dtype)}
}

// rootTable returns the roots for each product of a row's number and a column's.
func rootTable(c call, rows, columns, n int, dtype oa.DType) signal {
	all := roots(c.counting(oa.I64, n, 0, 1), n, dtype)
	steps := c.counting(oa.I64, rows, 0, 2).Mul(c.counting(oa.I64, columns, 1, 2))
	steps = remainder(steps, like(steps, float64(n)))
	return all.each(func(part matrix) matrix { return lookUp(part, steps) })
}

// fourier returns the first bins of the transform of each row of s [rows, n].
func fourier(c call, s signal, bins int) signal {
	rows, n, dtype := c.ok(s.re).Size(0), s.re.Size(1), s.re.DType()
	if n <= directLength {
		return s.times(rootTable(c, n, bins, n, dtype), matMul)
	}
	inner := min(int(math.Sqrt(float64(n))), directLength)
	for n%inner != 0 {
		inner--
	}
	if inner == 1 {
		return chirped(c, s, bins)
	}
	// Cooley and Tukey: transform each of the interleaved parts, turn them, and transform across them.
	outer := n / inner
	s = fourier(c, s.each(func(x matrix) matrix {
		return x.Reshape(rows, outer, inner).Permute(0, 2, 1).Reshape(rows*inner, outer)
	}), outer)
	s = s.each(func(x matrix) matrix { return x.Reshape(rows, inner, outer) }).times(rootTable(c, inner, outer, n, dtype), matrix.Mul)
	s = s.times(rootTable(c, inner, inner, inner, dtype), func(x, table matrix) matrix { return matMul(table, x) })
	return s.each(func(x matrix) matrix { return x.Reshape(rows, n).Narrow(1, 0, bins) })
}

// chirped is Bluestein's transform for any length: a convolution, whose own length is a power of two.
func chirped(c call, s signal, bins int) signal {
	n, dtype := s.re.Size(1), s.re.DType()
	length := c.extent(1 << bits.Len(uint(2*n-2)))
	chirp := func(k matrix) signal { return roots(remainder(k.Mul(k), like(k, float64(2*n))), 2*n, dtype) }
	k := c.counting(oa.I64, length, 1, 2)
	filter := fourier(c, chirp(k.Minimum(like(k, float64(length)).Sub(k))).conjugate(), length)
	s = s.times(chirp(k.Narrow(1, 0, n)), matrix.Mul).each(func(x matrix) matrix { return padAxis(x, 0, 1, 0, length-n) })
	s = fourier(c, fourier(c, s, length).times(filter, matrix.Mul).conjugate(), bins).conjugate()
	return s.times(chirp(k.Narrow(1, 0, bins)), matrix.Mul).each(func(x matrix) matrix { return x.DivScalar(float64(length)) })
}
