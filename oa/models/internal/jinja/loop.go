package jinja

// loop is the variable of that name.
type loop struct {
	items        []Value
	index, depth int
	last         Value    // what changed was last given
	again        function // nil unless the loop is recursive
}

type forStatement struct {
	assign          target
	condition       expression // or nil
	body, otherwise statement
	recursive       bool
}

func (p *parser) forStatement() statement {
	f := &forStatement{assign: p.target(), otherwise: nothing}
	p.expect("in")
	source := p.tuple(p.or)
	if p.accept("if") {
		f.condition = p.expression()
	}
	f.recursive = p.accept("recursive")
	var end string
	p.loops++
	f.body, end = p.body("endfor", "else")
	if p.loops--; end == "else" {
		f.otherwise, _ = p.body("endfor")
	}
	return func(r *run) flow { return f.over(r, r.eval(source), 0) }
}

func (f *forStatement) over(r *run, source Value, depth int) flow {
	home, l := r.scope, &loop{items: r.items(source), depth: depth}
	if f.recursive {
		l.again = func(r *run, a arguments) Value {
			return r.capture(func(r *run) flow { return f.over(r, a.take("items")[0], depth+1) }, home)
		}
	}
	r.spend(8)
	return r.within(home.inner(), func(r *run) flow {
		if f.condition != nil {
			l.items = keep(l.items, func(item Value) bool {
				f.assign(r, item)
				return truth(r.eval(f.condition))
			})
		}
		for ; l.index < len(l.items); l.index++ {
			r.spend(2 + len(r.scope.variables))
			clear(r.scope.variables)
			r.scope.variables["loop"] = l
			if f.assign(r, l.items[l.index]); f.body(r) == breaking {
				break
			}
		}
		if len(l.items) > 0 {
			return onward
		}
		clear(r.scope.variables)
		return f.otherwise(r)
	})
}

func keep(items []Value, wanted func(Value) bool) (kept []Value) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (l *loop) attribute(name string) Value {
	switch name {
	case "index":
		return l.index + 1
	case "index0":
		return l.index
	case "revindex":
		return len(l.items) - l.index
	case "revindex0":
		return len(l.items) - l.index - 1
	case "first":
		return l.index == 0
	case "last":
		return l.index == len(l.items)-1
	case "length":
		return len(l.items)
	case "depth":
		return l.depth + 1
	case "depth0":
		return l.depth
	case "previtem":
		return itemAt(l.items, l.index-1)
	case "nextitem":
		return itemAt(l.items, l.index+1)
	case "cycle":
		return function(func(_ *run, a arguments) Value { return itemAt(a.listed, l.index%max(1, len(a.listed))) })
	case "changed":
		return function(func(r *run, a arguments) Value {
			before := l.last
			l.last = tuple(a.listed)
			return !r.equal(before, l.last)
		})
	}
	return undefined(name)
}

func itemAt(items []Value, i int) Value {
	if i < 0 || i >= len(items) {
		return undefined("the item")
	}
	return items[i]
}
