package serve

import "strings"

// stopper ends a growing text before its first stop string. It holds back what may turn out to be the start of one.
type stopper struct {
	stops []string
	held  string
}

// next takes more text, and returns what is now certain to come before any stop string.
func (s *stopper) next(text string, last bool) (certain string, stopped bool) {
	text = s.held + text
	end := len(text)
	for _, stop := range s.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end, stopped = min(end, at), true
		}
	}
	if stopped || last {
		return text[:end], stopped
	}
	for _, stop := range s.stops {
		for at := max(0, len(text)-len(stop)); at < end; at++ {
			if strings.HasPrefix(stop, text[at:]) {
				end = at
			}
		}
	}
	s.held = text[end:]
	return text[:end], false
}
