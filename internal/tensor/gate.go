package tensor

import (
	"runtime"
	"sync/atomic"
)

// gate bounds the goroutines that are inside the core, each of which holds an OS thread. The others wait as goroutines
// do, in order. Passing an open gate costs two atomic additions.
//
// No goroutine may run user code, collect, or enter a gate while it is inside one.
type gate struct {
	room  atomic.Int32  // below zero, it counts the waiters that have no turn yet
	turns chan struct{} // from those that leave to those that wait
}

// lane says which of an engine's gates a call passes. Calls that wait have their own, so that they hold up no work.
type lane uint8

const (
	working lane = iota
	awaitingDevice
	awaitingTurn
	joiningRun // a replica's part of a run, which may hold the turn that all in the last lane await
	laneCount
)

// The gates that belong to no engine.
var (
	opening     = newGate(0) // listing, opening and closing devices
	bookkeeping = newGate(0) // describing and releasing handles
)

// newGate returns a gate with room enough that a few long kernels do not make a short one queue.
func newGate(threads int) *gate {
	width := max(2*threads, 2*runtime.GOMAXPROCS(0), 8)
	g := &gate{turns: make(chan struct{}, width)}
	g.room.Store(int32(width))
	return g
}

// enter waits for room, and reports false if done is closed first. It may be nil.
func (g *gate) enter(done <-chan struct{}) bool { return g.room.Add(-1) >= 0 || g.wait(done) }

func (g *gate) leave() {
	if g.room.Add(1) <= 0 {
		g.turns <- struct{}{}
	}
}

func (g *gate) wait(done <-chan struct{}) bool {
	select {
	case <-g.turns:
		return true
	case <-done:
	}
	for room := g.room.Load(); room < 0; room = g.room.Load() {
		if g.room.CompareAndSwap(room, room+1) {
			return false
		}
	}
	// Every waiter has been given a turn, so this one must take its own and pass it on.
	<-g.turns
	g.leave()
	return false
}
