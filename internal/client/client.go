// Package client is the side of a pool that callers run: it submits, blocks and waits. Package
// queue decides what becomes of a request or a wait, and this package does the locking and the
// sleeping around that. It also follows waits from one pool to another (cross_pool.go).
package client

import (
	"errors"
	"sync"

	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/shrinkmap"
	"github.com/ctxpool/ctxpool/internal/task"
)

// ErrNoPool is the error for a factory.Pool that is nil or zero.
var ErrNoPool = errors.New("ctxpool: nil pool, or a zero Pool; get one from ThreadFactory.Open or NewPool")

// A Client makes the calls on one pool. It is safe for concurrent use.
type Client struct {
	Pool      *pool.Pool
	env       *task.Env
	freeWaits sync.Pool // one for each pool, since a channel must stay in its synctest bubble

	remoteWaits shrinkmap.Map[*queue.Assignment, []*wait] // of this pool's tasks, on other pools; under the pool's lock
}

// New returns the one Client of p.
func New(p *pool.Pool) *Client {
	c := &Client{Pool: p, env: p.Env()}
	p.Queue.Owner = c
	return c
}

func clientOf(q *queue.Queue) *Client { return q.Owner.(*Client) }

// A Ref lets package contextexec reach the Client of a factory.Pool, which embeds one, without
// that showing in the public API.
type Ref struct{ client *Client }

// RefTo returns a Ref to c.
func RefTo(c *Client) Ref { return Ref{c} }

// Target returns the Client that r refers to. It is no method, so that it is not promoted.
func Target(r Ref) *Client { return r.client }

func (r Ref) dereference() *Client { return r.client }

// Of returns the Client of a value that embeds a Ref.
func Of(r interface{ dereference() *Client }) *Client { return r.dereference() }
