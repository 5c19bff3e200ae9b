// Fashionmnist trains a small convolutional network on Zalando Research's Fashion-MNIST, with plax's primitives alone.
//
//	apt-get install dataset-fashion-mnist
//	go run ./examples/fashionmnist
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/scoria-ml/scoria/oa"
)

func main() {
	folder := flag.String("data", "/usr/share/datasets/fashion-mnist", "the folder of the four IDX files, gzipped or not")
	epochs := flag.Int("epochs", 2, "passes over the training images")
	seed := flag.Uint64("seed", 1, "for the first weights and the order of the images")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	e, err := oa.Default() // SCORIA_DEVICE chooses the device
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; -data names the folder", flag.Arg(0))
	}
	if err == nil {
		e.SetRNGSeed(*seed)
		_, err = run(ctx, os.Stdout, e, *folder, *epochs)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "fashionmnist:", err)
		os.Exit(1)
	}
}

// run trains a new network, and returns the share of the test images that it classifies rightly.
func run(ctx context.Context, log io.Writer, e *oa.Engine, folder string, epochs int) (accuracy float64, err error) {
	if epochs < 1 {
		return 0, errors.New("-epochs must be at least 1")
	}
	start := time.Now()
	training, err := loadSet(e, folder, "train")
	if err != nil {
		return 0, err
	}
	test, err := loadSet(e, folder, "t10k")
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(log, "%d training and %d test images, on %s\n", training.count(), test.count(), e.Device().Spec())

	t := newTrainer(e, training, epochs)
	defer t.close()
	for epoch := range epochs {
		loss, err := t.epoch(ctx)
		if err != nil {
			return 0, err
		}
		if accuracy, err = evaluate(ctx, t.weights(), test); err != nil {
			return 0, err
		}
		fmt.Fprintf(log, "epoch %d: training loss %.4f, test accuracy %.2f%%, %.1f s\n",
			epoch+1, loss, 100*accuracy, time.Since(start).Seconds())
	}
	return accuracy, nil
}
