// Command classifier trains a network on a CSV file whose last column is the class, saves it, and tests the saved copy.
//
//	go run ./examples/classifier examples/classifier/iris.csv iris.safetensors
//
// iris.csv holds Edgar Anderson's measurements, as R. A. Fisher published them in 1936.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
	"github.com/scoria-ml/scoria/oa/table"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: classifier DATA.csv MODEL.safetensors")
	}
	fmt.Printf("%.0f%% of the held-out rows are right\n", 100*classify(must(oa.Default()), os.Args[1], os.Args[2]))
}

func classify(e *oa.Engine, dataPath, modelPath string) (accuracy float64) {
	e.SetRNGSeed(1)
	data := must(table.ReadCSV(dataPath, table.Options{}))
	columns := data.Columns()
	features, label := columns[:len(columns)-1], columns[len(columns)-1]
	classes := must(data.Classes(label))
	x, y := must(data.Numbers(e, features...)), must(data.Labels(e, label, classes))
	rows := y.Cast(oa.F32).PhiloxUniform(0, 1, 0).ArgSort(0, false) // in a random order
	test, train := rows.Narrow(0, 0, y.Size(0)/5), rows.Narrow(0, y.Size(0)/5, y.Size(0))

	newModel := func() nn.Sequential {
		return nn.Sequential{
			must(nn.NewBatchNorm(e, len(features), 1e-5)),
			must(nn.NewLinear(e, len(features), 32)), nn.ReLU(), nn.Dropout(0.1),
			must(nn.NewLinear(e, 32, len(classes))),
		}
	}
	model := newModel()
	optimizer := must(optim.NewSGD(nn.Parameters(model), optim.SGDConfig{Rate: 0.1, Momentum: 0.9}))
	for range 100 {
		check(optimizer.ZeroGrad())
		check(model.Forward(x.IndexSelect(train, 0)).CrossEntropy(y.IndexSelect(train, 0)).Backward())
		check(optimizer.Step())
	}
	check(nn.Save(modelPath, model, nil))

	loaded := newModel()
	must(nn.Load(modelPath, loaded))
	check(oa.NoGrad(func() (err error) {
		guesses := loaded.Forward(x.IndexSelect(test, 0)).ArgMax(-1)
		accuracy, err = guesses.Eq(y.IndexSelect(test, 0)).Cast(oa.F32).Mean(oa.AllAxes).Item()
		return err
	}))
	return accuracy
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
