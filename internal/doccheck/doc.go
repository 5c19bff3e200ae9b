// Package doccheck has only tests. They check the Go code and the links in README.md and docs/, and that all of
// docs/api.txt is still exported, by the rules in docs/contributing.md.
package doccheck
