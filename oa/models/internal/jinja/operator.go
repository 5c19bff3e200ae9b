package jinja

import (
	"math"
	"slices"
	"strings"
)

type relation func(r *run, a, b Value) bool

// relationNamed knows the operators, and their names as tests. It returns nil for any other.
func relationNamed(name string) relation {
	switch name {
	case "==", "eq", "equalto":
		return (*run).equal
	case "!=", "ne":
		return func(r *run, a, b Value) bool { return !r.equal(a, b) }
	case "<", "lt", "lessthan":
		return func(r *run, a, b Value) bool { return r.compare(a, b) < 0 }
	case "<=", "le":
		return func(r *run, a, b Value) bool { return r.compare(a, b) <= 0 }
	case ">", "gt", "greaterthan":
		return func(r *run, a, b Value) bool { return r.compare(a, b) > 0 }
	case ">=", "ge":
		return func(r *run, a, b Value) bool { return r.compare(a, b) >= 0 }
	case "in":
		return (*run).isIn
	case "not in":
		return func(r *run, a, b Value) bool { return !r.isIn(a, b) }
	case "sameas":
		return func(r *run, a, b Value) bool { return typeName(a) == typeName(b) && r.equal(a, b) }
	case "divisibleby":
		return func(r *run, a, b Value) bool { return !truth(r.operate("%", a, b)) }
	}
	return nil
}

func (r *run) isIn(part, whole Value) bool {
	switch w := whole.(type) {
	case Text:
		r.spendBytes(len(w.String))
		return strings.Contains(w.String, as[Text](part).String)
	case *Dict:
		_, present := r.get(w, part)
		return present
	}
	return slices.ContainsFunc(r.items(whole), func(v Value) bool { return r.equal(v, part) })
}

func (r *run) operate(operator string, a, b Value) Value {
	left, leftIsSequence := sequence(a)
	right, rightIsSequence := sequence(b)
	switch {
	case operator == "~", operator == "+" && is[Text](a) && is[Text](b):
		return r.concat(r.str(a), r.str(b))
	case isNumber(a) && isNumber(b):
		return arithmetic(operator, a, b)
	case operator == "+" && leftIsSequence && rightIsSequence && is[List](a) == is[List](b):
		r.spend(len(left) + len(right))
		return like(a, slices.Concat(left, right))
	case operator == "%" && is[Text](a):
		return r.percent(as[Text](a), b)
	case operator == "*" && is[int](a) && (rightIsSequence || is[Text](b)):
		return r.operate("*", b, a)
	case operator == "*" && is[int](b) && leftIsSequence:
		times := max(0, min(as[int](b), 2*maxSteps))
		r.spend(len(left) * times)
		return like(a, slices.Repeat(left, times*min(1, len(left))))
	case operator == "*" && is[int](b) && is[Text](a):
		return r.repeat(as[Text](a), as[int](b))
	}
	fail("%s does not apply to a %s and a %s", operator, typeName(a), typeName(b))
	return nil
}

func (r *run) repeat(t Text, times int) Text {
	times = max(0, min(times, MaxTextBytes+1))
	checkLength(len(t.String) * times)
	r.spendBytes(len(t.String) * times)
	return t.derive(strings.Repeat(t.String, times))
}

func arithmetic(operator string, a, b Value) Value {
	x, _ := number(a)
	y, _ := number(b)
	if y == 0 && (operator == "/" || operator == "//" || operator == "%") {
		fail("division by zero")
	}
	var result float64
	switch operator {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		return x / y
	case "**":
		result = math.Pow(x, y)
	default:
		if result = math.Mod(x, y); result != 0 && result < 0 != (y < 0) {
			result += y
		}
		if operator == "//" {
			result = math.Round((x - result) / y)
		}
	}
	if is[float64](a) || is[float64](b) || operator == "**" && y < 0 {
		return result
	}
	return exactly(result, x, y)
}

// exactly returns the integer that a float holds, if neither it nor its operands can have been rounded.
func exactly(result float64, operands ...float64) int {
	for _, f := range append(operands, result) {
		if !(math.Abs(f) < 1<<53) {
			fail("an integer is %w of 2**53", ErrLimit)
		}
	}
	return int(result)
}

func (r *run) test(name string, v Value, a arguments) bool {
	if holds := relationNamed(name); holds != nil {
		return holds(r, v, a.take("other")[0])
	}
	a.take()
	_, isSequence := sequence(v)
	sized := isSequence || is[Text](v) || is[*Dict](v) || is[undefined](v)
	switch name {
	case "defined", "undefined":
		return is[undefined](v) == (name == "undefined")
	case "none", "boolean", "integer", "float", "string", "mapping":
		return typeName(v) == name
	case "true", "false":
		return v == (name == "true")
	case "number":
		return isNumber(v) || is[hugeInt](v)
	case "sequence":
		return sized
	case "iterable":
		return sized || is[generator](v)
	case "callable":
		return is[function](v) || is[undefined](v)
	case "odd", "even":
		return truth(r.operate("%", v, 2)) == (name == "odd")
	case "lower", "upper":
		return truth(r.callMethod(r.str(v), "is"+name, a))
	}
	fail("the test %.40q is unknown", name)
	return false
}
