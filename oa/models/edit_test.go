package models_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// An edit changes the copy of a model in a folder.
type edit func(folder string) error

type tensors = map[string]*oa.Matrix

func edited(t *testing.T, model string, edits ...edit) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(filepath.Join("testdata", model))); err != nil {
		t.Fatal(err)
	}
	for _, apply := range edits {
		if err := apply(folder); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func rewrite(file string, change func([]byte) []byte) edit {
	return func(folder string) error {
		path := filepath.Join(folder, file)
		return os.WriteFile(path, change(enginetest.Must(os.ReadFile(path))), 0o600)
	}
}

func replace(file, content string) edit {
	return rewrite(file, func([]byte) []byte { return []byte(content) })
}

func remove(file string) edit {
	return func(folder string) error { return os.Remove(filepath.Join(folder, file)) }
}

// set overwrites members of a JSON file's object.
func set(file, members string) edit {
	return rewrite(file, func(text []byte) []byte {
		object := map[string]json.RawMessage{}
		for _, part := range []string{string(text), "{" + members + "}"} {
			if err := json.Unmarshal([]byte(part), &object); err != nil {
				panic(err)
			}
		}
		return enginetest.Must(json.Marshal(object))
	})
}

func config(members string) edit { return set("config.json", members) }

// without removes keys from config.json.
func without(keys ...string) edit {
	return rewrite("config.json", func(text []byte) []byte {
		object := map[string]json.RawMessage{}
		if err := json.Unmarshal(text, &object); err != nil {
			panic(err)
		}
		for _, key := range keys {
			delete(object, key)
		}
		return enginetest.Must(json.Marshal(object))
	})
}

// withAdapter puts one of the adapters beside the weights.
func withAdapter(name string) edit {
	return func(folder string) error {
		return os.CopyFS(folder, os.DirFS(filepath.Join("testdata/adapters", name)))
	}
}

// adapter is withAdapter("lora"), with other members in its settings.
func adapter(members string) edit {
	return func(folder string) error {
		return cmp.Or(withAdapter("lora")(folder), set("adapter_config.json", members)(folder))
	}
}

func changeTensors(change func(tensors)) edit {
	return func(folder string) error {
		e := enginetest.Must(oa.NewEngine(oa.WithDevice("cpu")))
		defer e.Close()
		path := filepath.Join(folder, "model.safetensors")
		all := enginetest.Must(safetensors.Load(e, path))
		change(all)
		return safetensors.Save(path, all, nil)
	}
}

// rename replaces pieces of the tensors' names, given in pairs of old and new.
func rename(pairs ...string) edit {
	return changeTensors(func(all tensors) {
		before := maps.Clone(all)
		clear(all)
		for name, m := range before {
			all[strings.NewReplacer(pairs...).Replace(name)] = m
		}
	})
}

func extra(name string) edit {
	return changeTensors(func(all tensors) {
		all[name] = enginetest.Must(oa.Ones(slices.Collect(maps.Values(all))[0].Engine(), []int{2}))
	})
}

func cast(name string, dtype oa.DType) edit {
	return changeTensors(func(all tensors) { all[name] = all[name].Cast(dtype) })
}
