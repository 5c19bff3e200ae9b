package safety

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/scoria-ml/scoria/oa"
)

// function is an exported function, or a method that takes its receiver first.
type function struct {
	name  string
	value reflect.Value
}

// methodsOf returns the methods of a type, given a pointer to it. Each is listed once, under its own receiver.
func methodsOf(pointer reflect.Type) (methods []function) {
	for method := range pointer.Methods() {
		if byValue, ok := pointer.Elem().MethodByName(method.Name); ok {
			method = byValue
		}
		methods = append(methods, function{pointer.Elem().String() + "." + method.Name, method.Func})
	}
	return methods
}

// fuzzed is all that the packages which compute export. The others take paths and addresses.
var fuzzed = sync.OnceValue(func() (all []function) {
	for name, f := range exportedFunctions {
		all = append(all, function{name, reflect.ValueOf(f)})
	}
	for _, pointer := range exportedTypes {
		all = append(all, methodsOf(reflect.TypeOf(pointer))...)
	}
	slices.SortFunc(all, func(a, b function) int { return cmp.Compare(a.name, b.name) })
	all = slices.CompactFunc(all, func(a, b function) bool { return a.name == b.name })
	return slices.DeleteFunc(all, func(f function) bool {
		pkg, _, _ := strings.Cut(f.name, ".")
		// The tests choose when an engine closes.
		return f.name == "oa.Engine.Close" || !slices.Contains([]string{"oa", "tenzr", "plax", "mila", "nn", "optim", "loader"}, pkg)
	})
})

func (th *theme) arguments(f function) (args []reflect.Value) {
	for kind := range f.value.Type().Ins() {
		args = append(args, th.draw(kind))
	}
	return args
}

// construct makes a value with a constructor of its own package, if there is one.
func (w *world) construct(kind reflect.Type) (reflect.Value, bool) {
	for _, f := range fuzzed() {
		if signature := f.value.Type(); signature.NumOut() > 0 && signature.Out(0) == kind && exportedFunctions[f.name] != nil {
			w.newTheme().search(f, 10)
			return w.recall(kind, 1)
		}
	}
	return reflect.Value{}, false
}

// callWith calls some function, mostly on these matrices. It tries a few, until one works.
func (w *world) callWith(matrices []*oa.Matrix) (result outcome) {
	for range 6 {
		f, th := pick(w, fuzzed()...), w.newTheme()
		if w.oneIn(4) {
			f = w.frame()
		}
		if len(matrices) > 0 {
			m := pick(w, matrices...)
			th.earlier, th.dtype, th.rank = []*oa.Matrix{m}, m.DType(), m.Rank()
		}
		args := th.arguments(f)
		for _, arg := range args {
			if isTensor(arg.Type()) && len(matrices) > 0 && !w.oneIn(4) {
				arg.Set(reflect.ValueOf(pick(w, th.earlier[0], pick(w, matrices...))).Convert(arg.Type()))
			}
		}
		if result = w.invoke(f, args); result.err == nil {
			break
		}
	}
	return result
}

// frame returns one of the functions that change what the calls around them mean.
func (w *world) frame() function {
	if returned, ok := w.recall(functionType, 3); ok && w.oneIn(5) {
		return returned.Interface().(function)
	}
	name := pick(w, "oa.Scope", "oa.NoGrad", "oa.Capture", "oa.Plan.Run", "oa.Plan.Run", "oa.Plan.Run", "oa.Plan.Close",
		"tenzr.Jit", "tenzr.Plan.Run", "tenzr.Grad", "tenzr.ShardMap", "plax.AllReduce", "oa.Recompute", "oa.FindNaN", "tenzr.Cond",
		"oa.Matrix.Backward", "oa.Matrix.Keep", "oa.Matrix.Close",
		"oa.Matrix.GradMatrix", "oa.Matrix.AddInPlace")
	return fuzzed()[slices.IndexFunc(fuzzed(), func(f function) bool { return f.name == name })]
}

// search looks for arguments that f accepts. A refusal with new wording means that a further check has been reached, so
// the search goes on from there, by drawing one argument anew.
func (th *theme) search(f function, tries int) []reflect.Value {
	seen := map[string]bool{}
	var leads [][]reflect.Value
	for try := range tries {
		if try%20 == 19 {
			*th, leads = *th.newTheme(), nil
			clear(seen)
		}
		if strings.Contains(f.name, "[float32]") {
			th.dtype = oa.F32
		} else if strings.Contains(f.name, "[int8]") {
			th.dtype = oa.I8
		}
		var args []reflect.Value
		if start := starterOf(f); start != nil {
			args = th.arguments(f)
			for i, given := range start(th, th.size) {
				args[i].Set(reflect.ValueOf(given).Convert(args[i].Type()))
			}
		} else if len(leads) == 0 || th.oneIn(8) {
			th.earlier = nil
			args = th.arguments(f)
		} else {
			args = slices.Clone(leads[len(leads)-1-th.IntN(min(len(leads), 2))])
			if th.earlier = nil; isTensor(args[0].Type()) {
				th.earlier = append(th.earlier, asMatrix(args[0]))
			}
			i := th.IntN(len(args))
			args[i] = th.draw(args[i].Type())
		}
		result := th.invoke(f, args)
		if result.err == nil {
			th.consume(result)
			return args
		}
		if wording := strings.Map(keepWords, result.err.Error()); !seen[wording] && len(args) > 0 {
			seen[wording], leads = true, append(leads, args)
		}
	}
	return nil
}

func keepWords(r rune) rune {
	if r < 'a' || r > 'z' {
		return -1
	}
	return r
}

// explore finds a call of f that works, and then spoils its arguments one at a time. It reports whether it found one.
func (w *world) explore(f function, tries, spoilings int) bool {
	th := w.newTheme()
	args := th.search(f, tries)
	found := args != nil || f.value.Type().NumIn() == 0
	if args == nil {
		args = th.arguments(f)
	}
	for range min(spoilings, spoilings*len(args)) {
		spoiled := slices.Clone(args)
		for more := true; more; more = w.oneIn(5) {
			i := w.IntN(len(args))
			spoiled[i] = th.spoil(spoiled[i])
		}
		if w.oneIn(6) {
			w.replay(f, spoiled)
		} else {
			w.consume(w.invoke(f, spoiled))
		}
	}
	return found
}

// consume calls the results, or takes their gradients, or reads them.
func (w *world) consume(result outcome) {
	for _, f := range result.functions {
		w.explore(f, 3, 2)
	}
	for _, m := range result.matrices {
		if m.RequiresGrad() {
			w.check("Backward", func() error { return m.Sum(-1).Backward() })
		} else if w.oneIn(4) {
			w.check("Bytes", func() error { _, err := m.Bytes(); return err })
		}
	}
}

func (w *world) check(name string, f func() error) { w.invoke(function{name, reflect.ValueOf(f)}, nil) }

// replay makes the call inside a plan, with others that it may be fused with.
func (w *world) replay(f function, args []reflect.Value) {
	var inputs []*oa.Matrix
	var places []int
	for i, arg := range args {
		if isTensor(arg.Type()) && !w.oneIn(3) {
			inputs, places = append(inputs, asMatrix(arg)), append(places, i)
		}
	}
	plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		traced := slices.Clone(args)
		for i, place := range places {
			traced[place] = reflect.ValueOf(in[i]).Convert(args[place].Type())
		}
		result := w.invoke(f, traced)
		next := w.callWith(append(result.matrices, in...))
		w.consume(next)
		return pick(w, next.matrices, append(next.matrices, result.matrices...)), result.err
	})
	w.check("a plan of "+describe(f, args), func() error {
		_, first := plan.Run(context.Background(), inputs...)
		_, second := plan.Run(context.Background(), inputs...)
		return errors.Join(first, second, plan.Close())
	})
}
