package jinja

type expression func(*run) Value

func constant(v Value) expression { return func(*run) Value { return v } }

func (r *run) evalAll(expressions []expression) []Value {
	values := make([]Value, len(expressions))
	for i, e := range expressions {
		values[i] = r.eval(e)
	}
	return values
}

// tuple reads one item, or several with commas.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.at(")", "}}", "%}") {
		items = append(items, item())
	}
	return func(r *run) Value { return tuple(r.evalAll(items)) }
}

func (p *parser) expression() expression {
	defer p.nest()()
	e := p.or()
	for p.accept("if") {
		then, condition, otherwise := e, p.or(), constant(undefined("the else of a condition"))
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = func(r *run) Value {
			if truth(r.eval(condition)) {
				return r.eval(then)
			}
			return r.eval(otherwise)
		}
	}
	return e
}

func (p *parser) or() expression  { return p.logic("or", true, p.and) }
func (p *parser) and() expression { return p.logic("and", false, p.not) }

func (p *parser) logic(operator string, decisive bool, operand func() expression) expression {
	e := operand()
	for p.accept(operator) {
		left, right := e, operand()
		e = func(r *run) Value {
			if v := r.eval(left); truth(v) == decisive {
				return v
			}
			return r.eval(right)
		}
	}
	return e
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.nest()()
	operand := p.not()
	return func(r *run) Value { return !truth(r.eval(operand)) }
}

func (p *parser) comparison() expression {
	first := p.sum()
	var relations []relation
	var operands []expression
	for p.at("==", "!=", "<", "<=", ">", ">=", "in") || p.at("not") && p.peek(1).is("in") {
		name := p.next().text
		if name == "not" {
			name += " " + p.next().text
		}
		relations, operands = append(relations, relationNamed(name)), append(operands, p.sum())
	}
	if relations == nil {
		return first
	}
	return func(r *run) Value {
		left := r.eval(first)
		for i, holds := range relations {
			right := r.eval(operands[i])
			if !holds(r, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

func (p *parser) sum() expression     { return p.binary(p.concat, "+", "-") }
func (p *parser) concat() expression  { return p.binary(p.product, "~") }
func (p *parser) product() expression { return p.binary(p.power, "*", "/", "//", "%") }
func (p *parser) power() expression   { return p.binary(p.filteredUnary, "**") }

func (p *parser) binary(operand func() expression, operators ...string) expression {
	e := operand()
	for p.at(operators...) {
		left, operator, right := e, p.next().text, operand()
		e = func(r *run) Value { return r.operate(operator, r.eval(left), r.eval(right)) }
	}
	return e
}

func (p *parser) filteredUnary() expression {
	for e := p.unary(); ; {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		default:
			return e
		}
	}
}

func (p *parser) unary() expression {
	defer p.nest()()
	if !p.at("-", "+") {
		return p.postfix(p.primary())
	}
	sign, operand := map[string]int{"-": -1, "+": 1}[p.next().text], p.unary()
	return func(r *run) Value {
		v := r.eval(operand)
		if !isNumber(v) {
			fail("a %s has no sign", typeName(v))
		}
		return arithmetic("*", sign, v)
	}
}

func (p *parser) filter(subject expression) expression {
	name, call := p.name(), callSite{}
	if p.at("(") {
		call = p.arguments()
	}
	return func(r *run) Value { return r.filter(name, r.eval(subject), call.eval(r)) }
}

func (p *parser) test(subject expression) expression {
	negate, name, call := p.accept("not"), p.name(), callSite{}
	if kind := p.peek(0).kind; p.at("(") {
		call = p.arguments()
	} else if (kind == word || kind == literal || p.at("[", "{")) && !p.at("else", "or", "and") {
		call.listed = []expression{p.postfix(p.primary())}
	}
	return func(r *run) Value { return r.test(name, r.eval(subject), call.eval(r)) != negate }
}

var keywords = map[string]Value{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

func (p *parser) primary() expression {
	var items []expression
	t := p.next()
	switch keyword, isKeyword := keywords[t.text]; {
	case isKeyword:
		return constant(keyword)
	case t.kind == word:
		p.reads[t.text] = true
		return func(r *run) Value { return r.lookUp(t.text) }
	case is[Text](t.value):
		parts := []Text{as[Text](t.value)}
		for is[Text](p.peek(0).value) {
			parts = append(parts, as[Text](p.next().value))
		}
		return constant(Join(parts...))
	case t.kind == literal:
		return constant(t.value)
	case t.is("("):
		if p.accept(")") {
			return constant(tuple{})
		}
		inner := p.tuple(p.expression)
		p.expect(")")
		return inner
	case t.is("["):
		p.commas("]", func() { items = append(items, p.expression()) })
		return func(r *run) Value { return List(r.evalAll(items)) }
	case t.is("{"):
		p.commas("}", func() {
			key := p.expression()
			p.expect(":")
			items = append(items, key, p.expression())
		})
		return func(r *run) Value {
			d, values := &Dict{}, r.evalAll(items)
			for i := 0; i < len(values); i += 2 {
				r.set(d, values[i], values[i+1])
			}
			return d
		}
	}
	fail("unexpected %.20q", t.text)
	return nil
}

func (p *parser) postfix(e expression) expression {
	for {
		switch subject := e; {
		case p.at(".") && p.peek(1).kind == literal:
			p.next()
			index := p.next().value
			e = func(r *run) Value { return r.item(r.eval(subject), index) }
		case p.accept("."):
			name := Value(Own(p.name()))
			e = func(r *run) Value { return r.attribute(r.eval(subject), name) }
		case p.accept("["):
			e = p.subscript(subject)
		case p.at("("):
			e = p.arguments().of(subject)
		default:
			return e
		}
	}
}

func (p *parser) subscript(subject expression) expression {
	bounds, colons := []expression{constant(nil), constant(nil), constant(nil)}, 0
	for {
		if !p.at(":") && (colons == 0 || !p.at("]")) {
			bounds[colons] = p.expression()
		}
		if colons == 2 || !p.accept(":") {
			break
		}
		colons++
	}
	if p.expect("]"); colons == 0 {
		return func(r *run) Value { return r.item(r.eval(subject), r.eval(bounds[0])) }
	}
	return func(r *run) Value { return r.slice(r.eval(subject), r.evalAll(bounds)) }
}
