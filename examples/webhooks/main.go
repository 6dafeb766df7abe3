// Webhooks accepts events over HTTP and delivers each to a tenant's endpoint:
//
//	go run -C examples ./webhooks -endpoint acme/orders=http://127.0.0.1:9000/hook
//	curl --json '{"order": 17}' http://127.0.0.1:8080/events/acme/orders
//
// Tenants are scheduled fairly, each endpoint gets its events in the order
// accepted, and a tenant that fills its own queue is rejected while the others
// are not. The options in newDispatcher do all of that.
//
// The reply is 202 if the event was accepted, and 429 if the tenant's queue or
// the pool's is full.
// SIGTERM or an interrupt delivers what was accepted, for at most 30 seconds,
// and exits. Events are kept only in memory, and callers are not authenticated,
// so this belongs behind your own API.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

const drainTimeout = 30 * time.Second

func main() {
	var spec factory.Spec
	urls := endpoints{}
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	flag.TextVar(&spec, "pool", factory.Spec{Max: 32}, "`spec` of the pool that delivers")
	flag.Func("endpoint", "`tenant/name=URL` of an endpoint; repeat it for each", urls.addEndpoint)
	flag.Parse()
	if err := run(*addr, spec, urls); err != nil {
		log.Fatal(err)
	}
}

func run(addr string, spec factory.Spec, urls endpoints) error {
	if len(urls) == 0 {
		return errors.New("no endpoints: give at least one -endpoint tenant/name=URL")
	}
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	threads := factory.New(context.Background(), factory.WithName("webhooks"), factory.WithErrorHandler(logUndelivered))
	pool, err := threads.Open(signalled, spec.String())
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return errors.Join(err, threads.Shutdown(signalled))
	}
	log.Printf("accepting events on http://%s", listener.Addr())

	// ReadTimeout is well below drainTimeout, so a slow caller cannot use that up.
	server := &http.Server{Handler: newDispatcher(pool, urls), ReadTimeout: 5 * time.Second}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err = <-stopped:
	case <-signalled.Done():
	}
	stop() // a second signal ends the process at once

	log.Printf("draining, with %d events queued", pool.Stats().Queued)
	drain, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return errors.Join(err, server.Shutdown(drain), threads.Shutdown(drain))
}
