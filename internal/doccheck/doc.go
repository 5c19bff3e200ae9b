// Package doccheck has only tests. They check the Go code and the links in README.md, CHANGELOG.md and docs/, and
// that all of docs/api.txt is still exported. docs/contributing.md says when a line may leave that list.
//
// A go block with a package clause is a whole file, and must print any text block that follows at once. One under
// <!-- from PATH --> must be a part of that file. Any other is a fragment of a function that returns an error. It needs no
// common imports, may leave variables unused, and may declare functions and types. It sees ctx, err, an engine as e or
// engine, and what earlier fragments on its page declare. A line of ... is skipped. Declare anything else on the line above
// the block, as in <!-- given x, w *oa.Matrix; path string -->.
package doccheck
