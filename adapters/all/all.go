// Package all registers every library that ctxpool ships an adapter for, so
// that a spec can name any of them: ants, pond, pondv2 and workerpool.
package all

import (
	// Each registers itself.
	_ "github.com/ctxpool/ctxpool/adapters/ants"
	_ "github.com/ctxpool/ctxpool/adapters/pond"
	_ "github.com/ctxpool/ctxpool/adapters/pondv2"
	_ "github.com/ctxpool/ctxpool/adapters/workerpool"
)
