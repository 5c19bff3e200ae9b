package table_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/table"
)

func read(t *testing.T, text string, options table.Options) (*table.Table, error) {
	path := filepath.Join(t.TempDir(), "data.csv")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "⏎", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return table.ReadCSV(path, options)
}

// layout returns each column's name and cells, or the error.
func layout(t *testing.T, text string, options table.Options) string {
	data, err := read(t, text, options)
	if err != nil {
		return err.Error()
	}
	var columns []string
	for _, name := range data.Columns() {
		columns = append(columns, name+"="+strings.Join(enginetest.Must(data.Text(name)), "/"))
	}
	return strings.Join(columns, " ")
}

func TestTheRightTableOrTheCause(t *testing.T) {
	const asks = "line 1 may be a header or data"
	for options, cases := range map[table.Options]map[string]string{
		{}: {
			"country,2019,2020⏎FR,1.5,2.5⏎DE,4,5": "country=FR/DE 2019=1.5/4 2020=2.5/5",
			"GDP⏎land;2020;2015;2010⏎FR;1;2;4":    "land=FR 2020=1 2015=2 2010=4",
			"ann,2019,2020⏎bob,2001,2005":         "1=ann/bob 2=2019/2001 3=2020/2005",
			"country,2019⏎FR,1.5⏎DE,4":            asks,
			"country,2019⏎FR,1500⏎DE,2100":        asks,
			"dose,10,20,30⏎a,1.5,2.5,0.1":         asks,
			"1,2,3⏎4,5,6":                         "1=1/4 2=2/5 3=3/6",
			"1,,3⏎4,5,6":                          "1=1/4 2=/5 3=3/6",
			"2024-01-01,sun⏎2024-01-02,rain":      "1=2024-01-01/2024-01-02 2=sun/rain",
			",name⏎0,a⏎1,b":                       "1=0/1 name=a/b",
			"alice,⏎bob,3⏎carol,4":                asks,
			"alice,NA⏎bob,3":                      asks,
			"cat,red⏎dog,red":                     asks,
			"name,city⏎bob,Rome":                  "name=bob city=Rome",

			"mass⏎1,5⏎2,5⏎3,25":          "mass=1,5/2,5/3,25",
			"mass⏎1⏎2⏎3,25⏎n/a":          "mass=1/2/3,25/n/a",
			`mass⏎1⏎""⏎2`:                "mass=1//2",
			"Report⏎⏎mass⏎1,5⏎2":         "mass=1,5/2",
			"mass⏎lost⏎1⏎2":              "mass=lost/1/2",
			"k,n⏎a\u00A0b,1⏎c,2⏎Total,3": "line 4 seems to hold the totals",
			"k,n⏎Shell,1⏎BP,2⏎Total,7":   "k=Shell/BP/Total n=1/2/7",
			"1,5⏎2,5":                    "1=1/2 2=5/5",
			"name⏎Smith, John⏎Doe, Ann":  "line 2 has 2 cells, but line 1 has 1",
			"a|b,1⏎c|d,2":                "1=a|b/c|d 2=1/2",

			"Report, March 2024⏎x,y⏎1,2":          "x=1 y=2",
			"Report, March 2024⏎x,y,z⏎1,2,3":      "x=1 y=2 z=3",
			"Report, March 3, 2024⏎x,y⏎1,2":       "x=1 y=2",
			"Report, March⏎x, kg;y⏎1,5;2":         "x, kg=1,5 y=2",
			"Report,,⏎Date:,today⏎⏎x,y,z⏎1,2,3":   "x=1 y=2 z=3",
			"Report⏎name,city⏎bob,Rome":           "name=bob city=Rome",
			"Report⏎⏎1,2,3⏎4,5,7":                 "1=1/4 2=2/5 3=3/7",
			"alice⏎bob,3⏎carol,4":                 "set Options.SkipLines",
			"name, age⏎bob,unknown⏎al,3⏎eve,4":    "name=bob/al/eve age=unknown/3/4",
			"name,⏎alice,⏎bob,NA⏎carol,4⏎david,5": asks,
			",,⏎,x,y⏎,1,2":                        "x=1 y=2",

			`item,n⏎15" screen,1⏎17" screen,2`: `item=15" screen/17" screen n=1/2`,
			`a,b⏎"Big" deal, "x,""y""" `:       `a="Big" deal b=x,"y"`,
			`a,b⏎"two⏎lines",1⏎c`:              "line 4 has 1 cells",
			`a,b⏎15",1⏎"open,2⏎c,3`:            "line 3 has a quote that is never closed",
			`a,b⏎"open,2⏎15" screen,3`:         "line 2 has a quoted cell that goes on",
		},
		{Header: new(false)}: {
			"alice,⏎bob,3⏎carol,4":     "1=alice/bob/carol 2=/3/4",
			"title,⏎x,y⏎1,2":           "1=title/x/1 2=/y/2",
			"country,2019,2020⏎FR,1,2": "1=country/FR 2=2019/1 3=2020/2",
		},
		{Header: new(true)}: {
			"x,⏎1,2⏎3,4":      "x=1/3 2=2/4",
			"x,⏎a,b⏎c,d":      "x=a/c 2=b/d",
			"Report,⏎x,y⏎1,2": "x=1 y=2",
		},
		{Totals: new(true)}:  {"k,n⏎a\u00A0b,1⏎c,2⏎Total,3": "k=a b/c n=1/2"},
		{Totals: new(false)}: {"k,n⏎a,1⏎c,2⏎Total,3": "k=a/c/Total n=1/2/3"},
		{Separator: ','}:     {"mass⏎1,5⏎2,5": "line 2 has 2 cells"},
		{Separator: '¦'}:     {"sep=;⏎a;b¦c⏎1¦2": "a;b=1 c=2"},
		{Separator: '"'}:     {"a": "cannot separate"},
		{Decimal: ','}:       {"1,5⏎2,5": "1=1,5/2,5"},
		{Decimal: '.'}:       {"mass⏎1,5⏎2,5": "line 2 has 2 cells"},
		{SkipLines: 2}:       {`"open⏎a,b⏎x,y⏎1,2⏎3`: "line 5 has 1 cells, but line 3 has 2"},
	} {
		for text, want := range cases {
			if got := layout(t, text, options); got != want && (strings.Contains(want, "=") || !strings.Contains(got, want)) {
				t.Errorf("%s with %+v gives %s, want %s", text, options, got, want)
			}
		}
	}
}

func TestMarksInNumbers(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, c := range []struct {
		text, want string
		decimal    rune
	}{
		{"x⏎1,5⏎2⏎3,25", "[1.5 2 3.25]", 0},
		{"x⏎1,500⏎2,250", "set Options.Decimal", 0},
		{"x;y⏎1,500;a⏎1,234.5;b", "[1500 1234.5]", 0},
		{"x;y⏎1.500;a⏎1.234,5;b", "[1500 1234.5]", 0},
		{"x;y⏎1\u202F234,5;a⏎1'000;b", "[1234.5 1000]", 0},
		{"x;y⏎1,500;a⏎2.5;b", "[1500 2.5]", '.'},
		{"x;y⏎1,5;a", "does not fit the decimal mark", '.'},
		{"x;y⏎1,5;a⏎2.5;b", "does not fit the decimal mark", 0},
	} {
		data := enginetest.Must(read(t, c.text, table.Options{Decimal: c.decimal}))
		if got := fmt.Sprint(oa.Chain(data.Numbers(e, "x")).ReadF32()); !strings.Contains(got, c.want) {
			t.Errorf("%s gives %s, want %s", c.text, got, c.want)
		}
	}
}

func TestARareSpellingIsNoNewClass(t *testing.T) {
	for cells, want := range map[string]string{
		"basalt⏎Basalt.⏎basalt": `line 3, column "k": "Basalt." may be "basalt"`,
		"1⏎1⏎1.0":               `line 4, column "k": "1.0" may be "1"`,
		"Aa⏎AA⏎AA⏎aa":           "[AA Aa aa] <nil>",
	} {
		if got := fmt.Sprint(enginetest.Must(read(t, "k⏎"+cells, table.Options{})).Classes("k")); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", cells, got, want)
		}
	}
}

func FuzzReadCSV(f *testing.F) {
	f.Add("Report, March 2024⏎x,\"y\"\"\"⏎1,5;2", rune(0))
	f.Add("a  b ⏎ \"c\" \"", ' ')
	f.Fuzz(func(t *testing.T, text string, separator rune) {
		data, err := read(t, text, table.Options{Separator: separator})
		if err != nil {
			return
		}
		if cells, err := data.Text(data.Columns()[0]); err == nil && len(cells) == 0 {
			t.Error("the table has no rows")
		}
	})
}
