package hub

import "time"

// Second is what the tests make of each second of a pause.
const Second = time.Millisecond

// PartialPath is where a blob lies while it is downloaded.
var PartialPath = partialPath

func init() { second = Second }
