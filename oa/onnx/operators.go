package onnx

import (
	// Each of these fills a part of the table of operators.
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/attention"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/flow"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/fuse"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/ml"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/ops"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/quantized"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/recurrent"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/resample"
	_ "github.com/scoria-ml/scoria/oa/onnx/internal/text"
)
