package onnx

// Each of these fills a part of the table of operators.
import (
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/run"
)
