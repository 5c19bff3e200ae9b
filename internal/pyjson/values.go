package pyjson

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
)

// OneOrMany is a setting that holds either a value or a list of them.
type OneOrMany[T any] []T

// UnmarshalJSON leaves the list as it is for null.
func (list *OneOrMany[T]) UnmarshalJSON(text []byte) error {
	switch {
	case string(text) == "null":
		return nil
	case !bytes.HasPrefix(text, []byte("[")):
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(list))
}

// Limit is a count for which a huge number, such as 1e+30 or Infinity, means that there is no limit.
type Limit int

// NoLimit is what any larger [Limit] reads as.
const NoLimit Limit = math.MaxInt32

// UnmarshalJSON leaves the limit as it is for null.
func (l *Limit) UnmarshalJSON(text []byte) error {
	value := float64(*l)
	err := json.Unmarshal(text, &value)
	*l = Limit(max(-float64(NoLimit), min(value, float64(NoLimit))))
	return err
}

// Flag is a switch that may be written as a number too, which Python takes for true unless it is 0.
type Flag bool

// UnmarshalJSON reads null as false, as Python's "if" does.
func (f *Flag) UnmarshalJSON(text []byte) error {
	var number float64
	if json.Unmarshal(text, &number) == nil {
		*f = number != 0
		return nil
	}
	return json.Unmarshal(text, (*bool)(f))
}
