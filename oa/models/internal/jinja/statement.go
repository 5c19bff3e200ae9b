package jinja

// flow says where a loop goes after a statement.
type flow uint8

const (
	onward flow = iota
	continuing
	breaking
)

type statement func(*run) flow

func nothing(*run) flow { return onward }

// block reads statements up to one of the tags, and takes that tag's name.
func (p *parser) block(ends ...string) (body statement, end string) {
	defer p.nest()()
	var steps []statement
	var lines []int
	body = func(r *run) (next flow) {
		r.enter()
		for i := 0; i < len(steps) && next == onward; i++ {
			r.line = lines[i]
			next = steps[i](r)
		}
		r.leave()
		return next
	}
	for {
		t := p.next()
		switch {
		case t.kind == endOfSource && len(ends) > 0:
			fail("{%% %s %%} is missing", ends[0])
		case t.kind == endOfSource:
			return body, ""
		case t.kind == data:
			steps = append(steps, output(constant(Own(t.text))))
		case t.text == "{{":
			steps = append(steps, output(p.tuple(p.expression)))
			p.expect("}}")
		case p.at(ends...):
			return body, p.name()
		default:
			steps = append(steps, p.statement())
			p.expect("%}")
		}
		lines = append(lines, t.line)
	}
}

// body ends the opening tag, and reads a block.
func (p *parser) body(ends ...string) (statement, string) {
	p.accept(":")
	p.expect("%}")
	return p.block(ends...)
}

// captured reads a block whose output is a value.
func (p *parser) captured(end string) expression {
	body := p.outsideLoops(end)
	return func(r *run) Value { return r.capture(body, r.scope.inner()) }
}

func (p *parser) outsideLoops(end string) statement {
	loops := p.loops
	p.loops = 0
	body, _ := p.body(end)
	p.loops = loops
	return body
}

func output(e expression) statement {
	return func(r *run) flow {
		r.out.write(r.str(r.eval(e)))
		return onward
	}
}

func (p *parser) statement() statement {
	name := p.name()
	switch name {
	case "if":
		return p.ifStatement()
	case "for":
		return p.forStatement()
	case "set":
		return p.setStatement()
	case "with":
		return p.withStatement()
	case "macro":
		name := p.name()
		return assignment(variable(name), p.macro(name, "endmacro"))
	case "call":
		return p.callStatement()
	case "filter":
		return output(p.filtered("endfilter"))
	case "generation": // marks what training would learn from
		return output(p.captured("endgeneration"))
	case "break", "continue":
		if p.loops == 0 {
			fail("%s is outside a loop", name)
		}
		next := map[string]flow{"break": breaking, "continue": continuing}[name]
		return func(*run) flow { return next }
	}
	fail("the tag %q is unknown or out of place", name)
	return nil
}

func (p *parser) ifStatement() statement {
	defer p.nest()()
	condition := p.tuple(p.or)
	then, end := p.body("endif", "elif", "else")
	otherwise := statement(nothing)
	switch end {
	case "elif":
		otherwise = p.ifStatement()
	case "else":
		otherwise, _ = p.body("endif")
	}
	return func(r *run) (next flow) {
		r.enter()
		defer r.leave()
		if truth(r.eval(condition)) {
			return then(r)
		}
		return otherwise(r)
	}
}

// target is the left side of an assignment.
type target func(*run, Value)

func variable(name string) target { return func(r *run, v Value) { r.scope.variables[name] = v } }

func (p *parser) target() target {
	defer p.nest()()
	parts := []target{p.oneTarget()}
	if !p.at(",") {
		return parts[0]
	}
	for p.accept(",") && !p.at(")", "in", "=") {
		parts = append(parts, p.oneTarget())
	}
	return func(r *run, v Value) {
		items := r.items(v)
		if len(items) != len(parts) {
			fail("cannot unpack %d values into %d", len(items), len(parts))
		}
		for i, assign := range parts {
			assign(r, items[i])
		}
	}
}

func (p *parser) oneTarget() target {
	if p.accept("(") {
		inner := p.target()
		p.expect(")")
		return inner
	}
	name := p.name()
	if !p.accept(".") {
		return variable(name)
	}
	field := Value(Own(p.name()))
	return func(r *run, v Value) { as[*namespace](r.lookUp(name)).set(field, v) }
}

func assignment(assign target, value expression) statement {
	return func(r *run) flow {
		assign(r, r.eval(value))
		return onward
	}
}

func (p *parser) setStatement() statement {
	switch assign := p.target(); {
	case p.accept("="):
		return assignment(assign, p.tuple(p.expression))
	case p.accept("|"):
		return assignment(assign, p.filtered("endset"))
	default:
		return assignment(assign, p.captured("endset"))
	}
}

// filtered reads filters, and then the block that they apply to.
func (p *parser) filtered(end string) expression {
	var block expression
	value := p.filter(func(r *run) Value { return r.eval(block) })
	for p.accept("|") {
		value = p.filter(value)
	}
	block = p.captured(end)
	return value
}

func (p *parser) withStatement() statement {
	var targets []target
	var values []expression
	for more := !p.at("%}"); more; more = p.accept(",") {
		targets = append(targets, p.target())
		p.expect("=")
		values = append(values, p.expression())
	}
	body, _ := p.body("endwith")
	return func(r *run) flow {
		given := r.evalAll(values)
		return r.within(r.scope.inner(), func(r *run) flow {
			for i, assign := range targets {
				assign(r, given[i])
			}
			return body(r)
		})
	}
}
