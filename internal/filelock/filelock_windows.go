package filelock

// This package does not compile on Windows. The import stops the build first, with the one message that says why.
import _ "github.com/scoria-ml/scoria/cgo"
