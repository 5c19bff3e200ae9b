// Package jinja renders chat templates as transformers does: Jinja 3.1 in its immutable sandbox, with trim_blocks,
// lstrip_blocks, loop controls and transformers' own functions. It has no inheritance, includes or HTML escaping.
//
// It differs from other engines in two ways, which are why it exists. Each byte of a string knows whether the template
// wrote it or was given it, and all work is counted against a limit.
package jinja

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The limits of a template and of one rendering.
const (
	MaxSourceBytes = 1 << 20
	MaxTextBytes   = 16 << 20 // of any string, and so of the result

	maxSteps     = 1 << 24 // a step is an expression, an item of a list, or bytesPerStep of a string
	bytesPerStep = 16
	maxDepth     = 2000 // of expressions, statements, macros and values together
	maxRange     = 100_000
)

// ErrLimit is the error of a template that needs too much work or memory.
var ErrLimit = errors.New("over its limit")

// Refusal is the error that a template raises by raise_exception.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Template is a parsed source. It is safe for concurrent use.
type Template struct {
	body  statement
	reads map[string]bool
}

// failure unwinds the parser or the interpreter, and never leaves the package.
type failure struct{ error }

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// catch turns a failure into an error that names the line.
func catch(err *error, line *int) {
	switch thrown := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %w", *line, thrown.error)
	default:
		panic(thrown)
	}
}

// Parse reads a template.
func Parse(source string) (t *Template, err error) {
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("it is %w of %d bytes", ErrLimit, MaxSourceBytes)
	}
	p := &parser{line: 1, reads: map[string]bool{}}
	defer catch(&err, &p.line)
	p.tokens = lex(source, &p.line)
	body, _ := p.block()
	return &Template{body, p.reads}, nil
}

// Reads reports whether the template refers to a variable.
func (t *Template) Reads(name string) bool { return t.reads[name] }

// Render runs the template. It reads the clock as now.
func (t *Template) Render(ctx context.Context, variables map[string]Value, now time.Time) (text Text, err error) {
	r := &run{ctx: ctx, now: now, scope: &scope{variables, nil}}
	defer catch(&err, &r.line)
	return r.capture(t.body, r.scope.inner()), nil
}

// run is the state of one rendering.
type run struct {
	ctx                context.Context
	now                time.Time
	scope              *scope
	out                *builder
	line, depth, steps int
	nextCheck          int
}

func (r *run) spend(steps int) {
	if r.steps += steps; r.steps < r.nextCheck {
		return
	}
	if r.nextCheck = r.steps + 1<<12; r.steps > maxSteps {
		fail("the work is %w of %d steps", ErrLimit, maxSteps)
	}
	if err := r.ctx.Err(); err != nil {
		fail("%w", err)
	}
}

func (r *run) spendBytes(n int) { r.spend(1 + n/bytesPerStep) }

// enter goes one level deeper, until leave.
func (r *run) enter() {
	if r.depth++; r.depth > maxDepth {
		fail("the nesting is %w of %d levels", ErrLimit, maxDepth)
	}
	r.spend(1)
}

func (r *run) leave() { r.depth-- }

func (r *run) eval(e expression) Value {
	r.enter()
	v := e(r)
	r.leave()
	return v
}

// within runs statements in a scope.
func (r *run) within(s *scope, body statement) flow {
	outer := r.scope
	r.scope = s
	next := body(r)
	r.scope = outer
	return next
}

// capture returns what statements write.
func (r *run) capture(body statement, s *scope) Text {
	outer, out := r.out, r.builder()
	r.out = out
	r.within(s, body)
	r.out = outer
	return out.text()
}

type scope struct {
	variables map[string]Value
	outer     *scope
}

func (s *scope) inner() *scope { return &scope{map[string]Value{}, s} }

func (r *run) lookUp(name string) Value {
	for s := r.scope; s != nil; s = s.outer {
		if v, present := s.variables[name]; present {
			return v
		}
		r.steps++
	}
	if f := globals[name]; f != nil {
		return f
	}
	return undefined(name)
}
