// Server shows the two kinds of pool side by side, on any library:
//
//	POOL='ants?max=8' go run -C examples ./server
//
// It serves:
//
//	/                         a page that runs the next four and draws the comparisons
//	/factory?user=NAME        whose context a task has, for each kind of submission
//	/bench/global?tasks=N     time per task, with the context switched per task
//	/bench/component?tasks=N  time per task, with the context applied once per thread
//	/burst?tasks=N            a second tenant's wait behind N tasks, without and with a limit
//	/overload?tasks=N         submits N slow tasks to the server's pool, for ?user and three other tenants
//	/debug/pools              who holds the server's pool, as HTML or with ?format=json
//	/metrics                  the server's pool, in Prometheus's format
//
// The default address is on loopback. A public service must serve /debug/pools and /metrics on
// a private listener, or behind authentication.
//
// SIGTERM or an interrupt finishes the requests and tasks in progress, and exits.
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

	_ "github.com/ctxpool/ctxpool/adapters/all" // ants, pond, pondv2 and workerpool
)

const drainTimeout = 30 * time.Second

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	if err := run(*addr, os.Getenv("POOL")); err != nil {
		log.Fatal(err)
	}
}

func run(addr, spec string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	app, err := newApp(ctx, spec)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return errors.Join(err, app.threads.Shutdown(ctx))
	}
	log.Printf("serving %s on http://%s", app.library, listener.Addr())

	server := &http.Server{Handler: app, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stop() // a second signal ends the process at once

	// The server goes first, because its handlers still submit tasks.
	log.Print("draining")
	drain, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	return errors.Join(err, server.Shutdown(drain), app.threads.Shutdown(drain))
}
