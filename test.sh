#!/bin/sh
# Runs every module's tests under the race detector. Arguments go to go test.
set -eu
cd "$(dirname "$0")"
for module in . examples integration soak bench; do
	go test -C "$module" -race "$@" ./...
done
# The build tag lets these tests hold a goroutine at a chosen point of the fast path.
go test -race -tags interleave "$@" ./internal/fastpath ./internal/client
# The largest cases are scaled down under the race detector.
go test "$@" -run AtScale ./factory ./contextexec
# The race detector distorts allocation counts.
go test "$@" -run Allocat ./factory ./contextexec ./otelpool ./internal/snapshot
