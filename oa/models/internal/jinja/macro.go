package jinja

import "slices"

// macro reads parameters and a body. Its value is a function that sees the scope in which it was made.
func (p *parser) macro(name, end string) expression {
	names, defaults := p.parameters()
	return closure(name, names, defaults, p.outsideLoops(end))
}

func (p *parser) parameters() (names []string, defaults []expression) {
	if p.accept("(") {
		p.commas(")", func() {
			name := p.name()
			value := constant(undefined(name))
			if p.accept("=") {
				value = p.expression()
			}
			names, defaults = append(names, name), append(defaults, value)
		})
	}
	return names, defaults
}

func closure(name string, names []string, defaults []expression, body statement) expression {
	return func(r *run) Value {
		home := r.scope
		return function(func(r *run, a arguments) Value {
			own, further := home.inner(), &Dict{}
			r.spend(8 + len(names)*(1+len(a.names)))
			for i, key := range a.names {
				if key == "caller" || slices.Contains(names, key) {
					own.variables[key] = a.named[i]
				} else {
					further.set(Quote(key), a.named[i]) // ** may have brought it
				}
			}
			own.variables["varargs"], own.variables["kwargs"] = tuple(a.listed[min(len(names), len(a.listed)):]), further
			return r.capture(func(r *run) flow {
				for i, key := range names {
					if _, named := own.variables[key]; i < len(a.listed) && named {
						fail("the macro %s got %s twice", name, key)
					} else if i < len(a.listed) {
						own.variables[key] = a.listed[i]
					} else if !named {
						own.variables[key] = r.eval(defaults[i])
					}
				}
				return body(r)
			}, own)
		})
	}
}

func (p *parser) callStatement() statement {
	names, defaults := p.parameters()
	callee := p.primary()
	call := p.arguments()
	call.names, call.named = append(call.names, "caller"), append(call.named, closure("caller", names, defaults, p.outsideLoops("endcall")))
	return output(call.of(callee))
}
