// Package wakeup defers the waking of goroutines until a lock has been released, because
// readying a goroutine can take a system call.
package wakeup

// A Signal wakes the one goroutine that receives from it.
type Signal chan struct{}

// NewSignal returns a Signal that holds one wake-up.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks. It does nothing if a wake-up is pending.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A List is the signals to send once a lock is released. That lock guards it.
type List struct {
	batch Batch
}

// A Batch is the signals that were taken from a List. The first two cost no allocation.
type Batch struct {
	first, second Signal
	others        []Signal
}

// Add puts s on the list.
func (l *List) Add(s Signal) {
	switch b := &l.batch; {
	case b.first == nil:
		b.first = s
	case b.second == nil:
		b.second = s
	default:
		b.others = append(b.others, s)
	}
}

// IsEmpty reports whether there is nothing to send.
func (l *List) IsEmpty() bool { return l.batch.first == nil }

// Take empties the list.
func (l *List) Take() (b Batch) {
	b, l.batch = l.batch, Batch{}
	return b
}

// Send sends the signals of b, which is not empty.
func (b *Batch) Send() {
	b.first.Send()
	if b.second != nil {
		b.second.Send()
	}
	for _, s := range b.others {
		s.Send()
	}
}
