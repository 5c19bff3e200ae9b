module github.com/scoria-ml/scoria/bench/gopeers

go 1.26.0

require (
	github.com/gomlx/gomlx v0.27.2
	github.com/scoria-ml/scoria v0.0.0
	gonum.org/v1/gonum v0.18.0
)

require (
	github.com/dustin/go-humanize v1.0.1 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/exp v0.0.0-20260218203240-3dfff04db8fa // indirect
	k8s.io/klog/v2 v2.140.0 // indirect
)

replace github.com/scoria-ml/scoria => ../..
