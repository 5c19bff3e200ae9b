module github.com/scoria-ml/scoria

go 1.26
