module github.com/ctxpool/ctxpool/bench

go 1.27

require (
	github.com/alitto/pond v1.9.2
	github.com/alitto/pond/v2 v2.7.3
	github.com/destel/rill v0.9.0
	github.com/gammazero/workerpool v1.3.0
	github.com/panjf2000/ants/v2 v2.12.1
	github.com/ctxpool/ctxpool v0.0.0
	github.com/sourcegraph/conc v0.3.0
	golang.org/x/sync v0.25.0
)

require (
	github.com/gammazero/deque v1.2.6 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	go.uber.org/multierr v1.11.0 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
)

replace github.com/ctxpool/ctxpool => ../
