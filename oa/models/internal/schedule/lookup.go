package schedule

const (
	gramLength = 3
	// A match is compared no further back than this.
	longestMatch = 64
	// So many earlier places of a gram are compared.
	mostPlaces = 8
)

// lookup finds where the end of a growing text has stood in it before.
type lookup struct {
	latest  map[[gramLength]int32]int32 // the end of each gram's last place
	earlier []int32                     // by a place's end, that of the same gram's place before it, or 0
}

// follow returns what came after the longest of the latest matches, and that match's length.
func (l *lookup) follow(text []int32) (following []int32, matched int) {
	if len(text) < gramLength {
		return nil, 0
	}
	if l.latest == nil {
		l.latest, l.earlier = map[[gramLength]int32]int32{}, make([]int32, gramLength)
	}
	for end := len(l.earlier); end <= len(text); end++ {
		gram := [gramLength]int32(text[end-gramLength : end])
		l.earlier = append(l.earlier, l.latest[gram])
		l.latest[gram] = int32(end)
	}
	for end, tried := int(l.earlier[len(text)]), 0; end > 0 && tried < mostPlaces; end, tried = int(l.earlier[end]), tried+1 {
		length := gramLength
		for length < min(end, longestMatch) && text[end-1-length] == text[len(text)-1-length] {
			length++
		}
		if length > matched || length == matched && len(following) < mostGuesses {
			following, matched = text[end:], length
		}
	}
	return following, matched
}
