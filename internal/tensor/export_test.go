package tensor

import "time"

// EndCollectorRest lets the next prompted collection start at once, whatever earlier tests have spent.
func EndCollectorRest() {
	processCollector.mutex.Lock()
	defer processCollector.mutex.Unlock()
	processCollector.notBefore = time.Time{}
}
