package ggufmodel

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
)

var partSuffix = regexp.MustCompile(`-\d{5}-of-(\d{5})\.gguf$`)

// Listed returns the models among a repository's files: its GGUF files, with only the first part of a split one and
// without the projectors for images and the importance matrices that lie beside them.
func Listed(files []string) (models []string) {
	for _, name := range files {
		base := strings.ToLower(path.Base(name))
		part := partSuffix.FindString(name)
		isAside := strings.Contains(base, "mmproj") || strings.HasPrefix(base, "imatrix") || strings.HasSuffix(base, ".imatrix.gguf")
		if strings.HasSuffix(base, ".gguf") && !isAside && (part == "" || strings.HasPrefix(part, "-00001-")) {
			models = append(models, name)
		}
	}
	return models
}

// Fetch returns the path of the one model in a repository or folder that has a tag, such as Q4_K_M, as a word of its
// name. A file's whole name is a tag too, and the empty tag fits every model.
func Fetch(ctx context.Context, repository *hub.Model, tag string) (string, error) {
	files, err := repository.Files(ctx)
	if err != nil {
		return "", err
	}
	name, err := choose(Listed(files), tag)
	if err != nil {
		return "", err
	}
	if match := partSuffix.FindStringSubmatch(name); match != nil {
		parts, _ := strconv.Atoi(match[1])
		for part := 2; part <= parts; part++ {
			if _, err := repository.File(ctx, fmt.Sprintf("%s-%05d-of-%s.gguf", strings.TrimSuffix(name, match[0]), part, match[1])); err != nil {
				return "", err
			}
		}
	}
	return repository.File(ctx, name)
}

func choose(models []string, tag string) (string, error) {
	if slices.Contains(models, tag) {
		return tag, nil
	}
	// An underscore joins the words of a tag, so Q2_K is not a word of Q2_K_L.
	word := regexp.MustCompile(`(?i)(^|[-._/])` + regexp.QuoteMeta(strings.ToValidUTF8(tag, "?")) + `($|[-./])`)
	fitting := slices.DeleteFunc(slices.Clone(models), func(name string) bool { return tag != "" && !word.MatchString(name) })
	// Where there is the plain file and variants of it, such as model-Q4_K_M and model-UD-Q4_K_M, the plain one is meant.
	for _, name := range fitting {
		if !slices.ContainsFunc(fitting, func(other string) bool { return other != name && (tag == "" || !extends(other, name)) }) {
			return name, nil
		}
	}
	switch {
	case len(models) == 0:
		return "", fmt.Errorf("it has no GGUF file: %w", fs.ErrNotExist)
	case len(fitting) == 0:
		return "", fmt.Errorf("none of its GGUF files has %q in its name: %w: they are %s", tag, fs.ErrNotExist, strings.Join(models, ", "))
	}
	return "", fmt.Errorf("%w: it has several GGUF files, so add a colon and the type or the name of one: %s", oa.ErrArgument, strings.Join(fitting, ", "))
}

// extends reports whether a name has all the words of a plainer one, and more.
func extends(name, plain string) bool {
	words := func(name string) []string {
		return strings.FieldsFunc(partSuffix.ReplaceAllString(path.Base(name), ".gguf"), func(r rune) bool { return r == '-' || r == '.' })
	}
	return len(words(name)) > len(words(plain)) && !slices.ContainsFunc(words(plain), func(w string) bool { return !slices.Contains(words(name), w) })
}
