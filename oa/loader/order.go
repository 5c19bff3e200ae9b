package loader

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// randomFor returns a generator of its own for each list of numbers.
func randomFor(numbers ...uint64) *rand.Rand {
	var text []byte
	for _, number := range numbers {
		text = binary.LittleEndian.AppendUint64(text, number)
	}
	return rand.New(rand.NewChaCha8(sha256.Sum256(text))) //nolint:gosec // a shuffle must repeat
}

// shuffle is a permutation that takes no memory, and can start anywhere: a Feistel network over the next power of four.
// Saved positions rely on it, so it must never change.
type shuffle struct {
	count, halfBits int
	keys            [8]uint64
}

func newShuffle(count int, seed uint64, epoch int) *shuffle {
	// A network of very few bits would favour some orders.
	s, random := &shuffle{count: count, halfBits: max((bits.Len(uint(count-1))+1)/2, 4)}, randomFor(seed, uint64(epoch))
	for i := range s.keys {
		s.keys[i] = random.Uint64()
	}
	return s
}

// at goes through the network again and again, until it is back below the count.
func (s *shuffle) at(place int) int {
	mask := uint64(1)<<s.halfBits - 1
	for x := uint64(place); ; {
		left, right := x>>s.halfBits, x&mask
		for _, key := range s.keys {
			left, right = right, left^scramble(right+key)&mask
		}
		if x = left<<s.halfBits | right; x < uint64(s.count) {
			return int(x)
		}
	}
}

// scramble is SplitMix64's output function.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
