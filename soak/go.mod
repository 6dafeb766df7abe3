module github.com/ctxpool/ctxpool/soak

go 1.27

require (
	github.com/alitto/pond v1.9.2
	github.com/alitto/pond/v2 v2.7.3
	github.com/gammazero/workerpool v1.3.0
	github.com/panjf2000/ants/v2 v2.12.1
	github.com/ctxpool/ctxpool v0.0.0
	pgregory.net/rapid v1.3.0
)

require (
	github.com/gammazero/deque v1.2.2 // indirect
	golang.org/x/sync v0.11.0 // indirect
)

replace github.com/ctxpool/ctxpool => ../
