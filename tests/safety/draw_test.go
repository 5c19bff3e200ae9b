package safety

import (
	"bytes"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

var (
	matrixType   = reflect.TypeFor[*oa.Matrix]()
	engineType   = reflect.TypeFor[*oa.Engine]()
	errorType    = reflect.TypeFor[error]()
	contextType  = reflect.TypeFor[context.Context]()
	dtypeType    = reflect.TypeFor[oa.DType]()
	combinerType = reflect.TypeFor[plax.Combiner]()
	functionType = reflect.TypeFor[function]()
)

// draw returns a plausible value of any type.
func (th *theme) draw(kind reflect.Type) reflect.Value {
	v := reflect.New(kind).Elem()
	set := func(value any) { v.Set(reflect.ValueOf(value).Convert(kind)) }
	w := th.world
	switch old, known := th.recall(kind, 3); {
	case isTensor(kind):
		set(th.matrix())
	case kind == engineType:
		set(th.engine)
	case kind == contextType:
		set(pick(w, context.Background(), th.t.Context()))
	case kind == dtypeType:
		set(pick(w, th.dtype, th.anyDType()))
	case kind == reflect.TypeFor[[]tenzr.PartitionSpec]():
		set([]tenzr.PartitionSpec{pick(w, nil, tenzr.PartitionSpec{{"x"}})})
	case kind == combinerType:
		set(pick(w, "add", "mul", "min", "max", "set"))
	case kind.Kind() == reflect.Func && kind.Name() == "":
		v.Set(th.callback(kind))
	case known && !th.oneIn(4):
		v.Set(old)
	case kind.Kind() == reflect.Bool:
		set(th.oneIn(2))
	case kind.Kind() == reflect.String:
		set(pick(w, "cpu", "x", "y", ""))
	case v.CanInt():
		set(pick(w, 0, 0, 1, 1, 2, -1, th.size, th.size, th.rank-1))
	case v.CanUint():
		set(th.IntN(3))
	case v.CanFloat():
		set(pick(w, 0, 0.5, 0.5, 0.1, 1, 2, -1))
	default:
		th.fill(v)
	}
	return v
}

// fill draws the parts of a composite value.
func (th *theme) fill(v reflect.Value) {
	switch kind := v.Type(); kind.Kind() {
	case reflect.Pointer:
		if made, ok := th.construct(kind); ok {
			v.Set(made)
		} else if th.oneIn(2) {
			v.Set(th.draw(kind.Elem()).Addr())
		}
	case reflect.Struct:
		if first := slices.Index(th.filling, kind); first >= 0 && slices.Contains(th.filling[first+1:], kind) {
			return
		}
		th.filling = append(th.filling, kind)
		defer func() { th.filling = th.filling[:len(th.filling)-1] }()
		for field, value := range v.Fields() {
			if field.IsExported() && !th.oneIn(4) {
				value.Set(th.draw(field.Type))
			}
		}
	case reflect.Array:
		for _, element := range v.Seq2() {
			element.Set(th.draw(kind.Elem()))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(kind))
		for range th.IntN(3) {
			v.SetMapIndex(th.draw(kind.Key()), th.draw(kind.Elem()))
		}
	case reflect.Slice:
		if kind.Elem() == reflect.TypeFor[int]() {
			v.Set(reflect.ValueOf(th.list()).Convert(kind))
			return
		}
		for range pick(th.world, 0, 1, 1, 2, th.rank, min(th.size, 8)) {
			v.Set(reflect.Append(v, th.draw(kind.Elem())))
		}
	case reflect.Interface:
		for _, candidate := range []any{new(bytes.Buffer), errors.New("the caller's own")} {
			if reflect.TypeOf(candidate).Implements(kind) && th.oneIn(2) {
				v.Set(reflect.ValueOf(candidate))
			}
		}
	}
}

// list returns a shape, some axes, or one number for each axis.
func (th *theme) list() []int {
	rank := th.rank
	if len(th.earlier) > 0 {
		rank = th.earlier[0].Rank()
	}
	switch th.IntN(7) {
	case 0:
		return nil
	case 1:
		return th.shape()
	case 2:
		return th.Perm(rank)
	case 3:
		return th.Perm(rank)[:min(rank, 1)]
	}
	list, usual := make([]int, pick(th.world, rank, rank, rank, max(rank-2, 0))), pick(th.world, 0, 1, 1, 2, th.size)
	for i := range list {
		list[i] = pick(th.world, usual, usual, usual, usual, usual, 1)
	}
	return list
}

// spoil returns a copy of the value with one part of it made wild.
func (th *theme) spoil(old reflect.Value) reflect.Value {
	kind := old.Type()
	v := reflect.New(kind).Elem()
	set := func(value any) { v.Set(reflect.ValueOf(value).Convert(kind)) }
	w := th.world
	switch {
	case isTensor(kind):
		set(th.wildMatrix(asMatrix(old)))
	case kind == engineType:
		set(pick(w, nil, new(oa.Engine), th.foreign))
	case kind == contextType && th.oneIn(2):
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		set(ended)
	case v.CanInt():
		set(pick(w, math.MaxInt64, math.MinInt64, math.MaxInt32, math.MinInt32, 1<<31, 1<<32, 1<<32+1, 1<<62, -1<<62,
			1<<16, 9, -9, -2, 0, int(old.Int())+1, int(old.Int())-1, -int(old.Int())))
	case v.CanUint():
		set(pick(w, math.MaxUint64, 13, th.Uint64()))
	case v.CanFloat():
		set(pick(w, math.NaN(), math.Inf(1), math.Inf(-1), 1e300, -1e30, 1e-44, 1<<31, 1<<63, 0, -1))
	case kind.Kind() == reflect.String:
		set("\x00%s\xff")
	case kind.Kind() == reflect.Pointer && th.oneIn(2):
		v.Set(reflect.New(kind.Elem()))
	case kind.Kind() == reflect.Slice && old.Len() > 0 && !th.oneIn(8):
		v.Set(reflect.AppendSlice(v, old))
		if th.oneIn(5) {
			return pick(w, v.Slice(1, v.Len()), reflect.AppendSlice(v, old))
		}
		element := v.Index(th.IntN(v.Len()))
		element.Set(th.spoil(element))
	case kind.Kind() == reflect.Array && old.Len() > 0:
		v.Set(old)
		element := v.Index(th.IntN(v.Len()))
		element.Set(th.spoil(element))
	case kind.Kind() == reflect.Struct && kind.NumField() > 0:
		v.Set(old)
		if field := v.Field(th.IntN(v.NumField())); field.CanSet() {
			field.Set(th.spoil(field))
		}
	}
	return v
}

// callback returns a function for Scope, Capture, Grad and their like. It makes calls of its own, which may take its
// arguments, and mostly returns what they made.
func (w *world) callback(kind reflect.Type) reflect.Value {
	return reflect.MakeFunc(kind, func(args []reflect.Value) (results []reflect.Value) {
		var made outcome
		for _, arg := range args {
			w.harvest(arg, &made)
		}
		if w.nesting.Add(1) <= 3 {
			for range w.IntN(4) {
				made.matrices = append(made.matrices, w.callWith(made.matrices).matrices...)
			}
		}
		w.nesting.Add(-1)

		th := w.newTheme()
		for out := range kind.Outs() {
			result := reflect.Zero(out)
			switch usual := len(made.matrices) > 0 && !w.oneIn(8); {
			case usual && isTensor(out):
				result = reflect.ValueOf(made.matrices[len(made.matrices)-1].Sum(-1)).Convert(out)
			case usual && out.Kind() == reflect.Slice && isTensor(out.Elem()):
				for _, m := range made.matrices[w.IntN(len(made.matrices)):] {
					result = reflect.Append(result, reflect.ValueOf(m).Convert(out.Elem()))
				}
			case out != errorType || w.oneIn(8):
				result = th.draw(out)
			}
			results = append(results, result)
		}
		return results
	})
}
