package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ctxpool/ctxpool/factory"
)

// A delivery is a message that this worker holds, from its arrival until it is
// acknowledged or rejected.
type delivery struct {
	msg           jetstream.Msg
	stopHeartbeat func() // stops reporting to the broker that the message is in progress
	attempted     bool   // the handler ran, and no forced shutdown cancelled it
}

// newDelivery starts a heartbeat that prevents a redelivery of msg while it is
// queued or running. Without one the broker redelivers it after ackWait.
func newDelivery(msg jetstream.Msg, ackWait time.Duration) *delivery {
	stopped := make(chan struct{})
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() {
		for {
			select {
			case <-time.After(ackWait / 4):
				_ = msg.InProgress() // at worst the message is delivered twice
			case <-stopped:
				return
			}
		}
	})
	return &delivery{msg: msg, stopHeartbeat: sync.OnceFunc(func() {
		close(stopped)
		heartbeat.Wait() // a late heartbeat would undo the delay that reject asks for
	})}
}

func (d *delivery) run(ctx context.Context, handle func(context.Context, []byte) error) error {
	d.attempted = true
	if err := handle(ctx, d.msg.Data()); err != nil {
		d.attempted = !errors.Is(context.Cause(ctx), factory.ErrClosed)
		return err
	}
	defer d.stopHeartbeat()
	return d.msg.DoubleAck(context.WithoutCancel(ctx)) // the work is done, even if it was late
}

// reject returns the message to the broker: for immediate redelivery if it was
// not attempted, permanently after its last attempt, and otherwise with a delay.
func (d *delivery) reject(maxAttempts uint64) error {
	d.stopHeartbeat()
	if !d.attempted {
		return d.msg.Nak()
	}
	meta, err := d.msg.Metadata()
	if err != nil {
		return err
	}
	if meta.NumDelivered >= maxAttempts {
		return errors.Join(fmt.Errorf("terminated message %d after %d attempts", meta.Sequence.Stream, meta.NumDelivered), d.msg.Term())
	}
	doublings := min(meta.NumDelivered-1, 10)
	return d.msg.NakWithDelay(min(100*time.Millisecond<<doublings, time.Minute))
}
