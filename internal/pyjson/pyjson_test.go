package pyjson_test

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/pyjson"
)

type settings struct {
	Count int
	Real  float64
	Text  string
	Most  pyjson.Limit
	On    pyjson.Flag
	IDs   pyjson.OneOrMany[int32]
}

func TestPythonsSpellings(t *testing.T) {
	for text, want := range map[string]settings{
		`{"Count": 4096.0, "Real": 1e-05}`:                      {Count: 4096, Real: 1e-5},
		`{"Count":1e+5,"Real":1e+30}`:                           {Count: 100000, Real: 1e30},
		`{"Count": 9007199254740993, "unused": [NaN, 1e999]}`:   {Count: 9007199254740993},
		`{"Real": -Infinity, "Most": Infinity}`:                 {Real: -math.MaxFloat64, Most: pyjson.NoLimit},
		`{"Real": {` + "\n" + `"__float__": "Infinity"}}`:       {Real: math.MaxFloat64},
		`{"Most": 1000000000000000019884624838656, "On": 1}`:    {Most: pyjson.NoLimit, On: true},
		`{"Most": 512.0, "On": true, "IDs": 2.0}`:               {Most: 512, On: true, IDs: []int32{2}},
		`{"Text": "NaN \" 1.0 \\", "IDs": [1.0, 2]}`:            {Text: `NaN " 1.0 \`, IDs: []int32{1, 2}},
		`{"Count": null, "Most": null, "On": null, "IDs":null}`: {},
	} {
		var got settings
		if err := pyjson.Decode("f.json", []byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v, want %+v", text, got, err, want)
		}
	}
}

func TestErrorsNameTheFileAndTheKey(t *testing.T) {
	for text, want := range map[string]string{
		`{"Real": NaN}`:   "f.json: Real cannot",
		`{"Count": 1.5}`:  "f.json: Count cannot",
		`{"Count": 1e30}`: "f.json: Count cannot",
		`{"On": "no"}`:    "f.json: On cannot",
		`{"Text": "a\`:    "f.json is damaged",
		`[]`:              "f.json: its content cannot",
	} {
		if err := pyjson.Decode("f.json", []byte(text), &settings{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestReadFileTakesUTF16(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.json")
	if err := os.WriteFile(path, []byte("\xff\xfe{\x00}\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if text, err := pyjson.ReadFile(path); err != nil || string(text) != "{}\n" {
		t.Errorf("got %q and %v", text, err)
	}
}
