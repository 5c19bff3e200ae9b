package recent

import "testing"

func TestTheLeastRecentlyUsedMakeRoom(t *testing.T) {
	c := New[string, int](10)
	c.Put("a", 1, 4)
	c.Put("b", 2, 4)
	c.Get("a")
	c.Put("c", 3, 1)
	c.Put("c", 4, 6)
	c.Put("too large", 5, 11)
	for key, want := range map[string]int{"a": 1, "b": 0, "c": 4, "too large": 0} {
		if got, _ := c.Get(key); got != want {
			t.Errorf("%s: got %d, want %d", key, got, want)
		}
	}
}
