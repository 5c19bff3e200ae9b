package table_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/table"
)

// summary reads the text's last column as labels, and the others as numbers.
func summary(t *testing.T, text string, options table.Options) (string, error) {
	e, path := enginetest.Open(t, "cpu"), filepath.Join(t.TempDir(), "data.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	data, err := table.ReadCSV(path, options)
	if err != nil {
		return "", err
	}
	columns := data.Columns()
	label := columns[len(columns)-1]
	numbers, err := oa.Chain(data.Numbers(e, columns[:len(columns)-1]...)).ReadF32()
	if err != nil {
		return "", err
	}
	classes, err := data.Classes(label)
	if err != nil {
		return "", err
	}
	labels, err := oa.Read[int32](oa.Chain(data.Labels(e, label, classes)))
	return fmt.Sprint(columns, numbers, classes, labels), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		tidy    = "a,b,kind\n1.5,-2,é\n3,4e2,d\n"
		values  = " [1.5 -2 3 400] [d é] [1 0]"
		named   = "[a b kind]" + values
		unnamed = "[1 2 3]" + values
	)
	for text, want := range map[string]string{
		tidy:                                   named,
		"\uFEFF" + tidy:                        named,
		strings.ReplaceAll(tidy, "\n", "\r\n"): named,
		strings.ReplaceAll(tidy, "\n", "\r"):   named,
		strings.ReplaceAll(tidy, ",", "\t"):    named,
		strings.ReplaceAll(tidy, ",", " | "):   named,
		strings.ReplaceAll(tidy, "\n", ",,\n"): named,
		enginetest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tidy)): named,
		"sep=;\na;b;kind\n1,5;−2;é\n3;4e2;d":                                                           named,
		"Samples,,\n\n" + tidy + ",,\n\n":                                                              named,
		`"a", "b", "kind"` + "\n\"1,5\",-2,é\n3,400,\"d\"\n":                                           named,
		"x,y\n1,\u00e9\n2,e\u0301\n":                                                                   "[x y] [1 2] [é] [0 0]",
		"1.5,-2,é\n3,4e2,d\n":                                                                          unnamed,
		"1,5;-2;é\n3,0;400;d\n":                                                                        unnamed,
		"x,digit\n1.234,10\n2,9\n":                                                                     "[x digit] [1.234 2] [9 10] [1 0]",
		"x;y\n1,234;\"a;b\"\n0,5;c\n":                                                                  "[x y] [1.234 0.5] [a;b c] [0 1]",
	} {
		if got, err := summary(t, text, table.Options{}); got != want {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestOptionsSettleAmbiguousFiles(t *testing.T) {
	for _, c := range []struct {
		text, asks, want string
		options          table.Options
	}{
		{"x;y\n1,234;a\n", "Options.Decimal", "[x y] [1.234] [a] [0]", table.Options{Decimal: ','}},
		{"x;y\n1.234;a\n", "Options.Decimal", "[x y] [1.234] [a] [0]", table.Options{Decimal: '.'}},
		{"2020,y\n5,1\n", "Options.Header", "[2020 y] [5] [1] [0]", table.Options{Header: new(true)}},
		{"0,1,2\n5,6,7\n", "Options.Header", "[1 2 3] [0 1 5 6] [2 7] [0 1]", table.Options{Header: new(false)}},
		{"x y\n1 a\n", "at least one column", "[x y] [1] [a] [0]", table.Options{Separator: ' '}},
	} {
		if _, err := summary(t, c.text, table.Options{}); err == nil || !strings.Contains(err.Error(), c.asks) {
			t.Errorf("%q gives the error %v, want one about %s", c.text, err, c.asks)
		}
		if got, err := summary(t, c.text, c.options); got != c.want {
			t.Errorf("%q gives %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for text, says := range map[string]string{
		"\n":                    "the file is empty",
		"x,y\n":                 "no rows",
		"x,y\n1,a\n\n2\n":       "line 4 has 1 cells, but line 1 has 2",
		"x,y\n1,5,a\n":          "line 2 has 3 cells",
		"x,y\n1,a\n,b\n":        `line 3, column "x": the cell is empty`,
		"x,y\n1,a\n2,\n":        `line 3, column "y": the cell is empty`,
		"x,y\n1,a\nNaN,b\n":     `line 3, column "x": "NaN" is not a plain number`,
		"x,y\n1e39,a\n":         "F32 can hold",
		"x,y\n\"1,234\",a\n":    "thousands",
		"x;y\n0,5;a\n1.234;b\n": "thousands",
		"x,y\n1,\"a\n":          "line 2",
		"x,y\n1,caf\xe9\n":      "line 2: it is not UTF-8",
		"x,x,y\n1,2,a\n":        `several columns are named "x"`,
	} {
		if _, err := summary(t, text, table.Options{}); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gives the error %v, want %s", text, err, says)
		}
	}
}

func TestBadCalls(t *testing.T) {
	e, data := enginetest.Open(t, "cpu"), enginetest.Must(table.ReadCSV("testdata/rocks.csv", table.Options{}))
	for says, m := range map[string]*oa.Matrix{
		`no column "Rock" among ["density" "silica" "rock"]`: oa.Chain(data.Numbers(e, "Rock")),
		`line 2, column "rock": "pumice" is not one of`:      oa.Chain(data.Labels(e, "rock", []string{"basalt"})),
		"needs a table": oa.Chain((*table.Table)(nil).Numbers(e, "rock")),
	} {
		if err := m.Err(); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
	if _, err := table.ReadCSV("testdata/absent.csv", table.Options{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v for an absent file", err)
	}
}
