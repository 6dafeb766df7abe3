// Package fastpath is a fixed-size FIFO that is lock-free while it is open.
//
// Its owner opens and closes it under a lock of its own. While it is open, any goroutine may
// call Push and Pop. While it is closed they fail, and only the owner may change it. So the
// owner sees exact counts, and needs no other handshake with the lock-free side.
//
// It is Dmitry Vyukov's bounded queue: each slot has a sequence number that says whether it
// is ready to be written or read at a given position. The words that hold the head and the
// tail position also hold the state, so one compare-and-swap checks that and claims a slot.
package fastpath

import (
	"math/bits"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/backoff"
	"github.com/ctxpool/ctxpool/internal/interleave"
)

// MaxSize is the most items that a Queue can hold.
const MaxSize = 2048

// A word has a position, which wraps around, in its low half. Its high half is zero while the
// queue is closed. Otherwise it is openBit and the limit on the length.
type word uint64

const openBit = 1 << 63

func (w word) position() uint32 { return uint32(w) }
func (w word) isOpen() bool     { return w&openBit != 0 }
func (w word) limit() uint32    { return uint32(w &^ openBit >> 32) }
func (w word) next() word       { return w&^0xFFFFFFFF | word(w.position()+1) }

// cacheLine keeps apart the fields that different cores write.
type cacheLine [64]byte

// A Queue is closed and has no slots when zero.
type Queue[T any] struct {
	slots []slot[T] // their number is a power of two

	_         cacheLine
	tail      atomic.Uint64
	knownHead atomic.Uint32 // a position that head has had, so that Push seldom reads head
	_         cacheLine
	head      atomic.Uint64
	_         cacheLine

	// Only the owner uses these. They are the positions while it is closed, and those at
	// which it was opened otherwise.
	ownerHead, ownerTail uint32
}

type slot[T any] struct {
	sequence atomic.Uint32 // the position that may write it, plus one once that has
	item     T
}

// Allocate gives q slots for size items, or for MaxSize if that is less. It may be called once.
func (q *Queue[T]) Allocate(size int) {
	q.slots = make([]slot[T], 1<<bits.Len(uint(min(max(size, 2), MaxSize)-1)))
	for i := range q.slots {
		q.slots[i].sequence.Store(uint32(i))
	}
}

// Size returns the number of slots. Only the owner may call it.
func (q *Queue[T]) Size() int { return len(q.slots) }

func (q *Queue[T]) slotAt(position uint32) *slot[T] {
	return &q.slots[position&uint32(len(q.slots)-1)]
}

// A Result is what came of a Push.
type Result uint8

// The Results.
const (
	Pushed Result = iota
	Full
	Closed
)

// Push adds item, unless q is closed or at its limit.
func (q *Queue[T]) Push(item T) Result {
	for {
		tail := word(q.tail.Load())
		if !tail.isOpen() {
			return Closed
		}
		position := tail.position()
		if position-q.knownHead.Load() >= tail.limit() {
			head := word(q.head.Load()).position()
			if int32(position-head) >= int32(tail.limit()) {
				return Full
			}
			q.knownHead.Store(head)
		}
		s := q.slotAt(position)
		if int32(s.sequence.Load()-position) < 0 { // a Pop has yet to release the slot
			return Full
		}
		interleave.Point()
		if q.tail.CompareAndSwap(uint64(tail), uint64(tail.next())) {
			interleave.Point()
			s.item = item
			s.sequence.Store(position + 1)
			return Pushed
		}
		backoff.Pause()
	}
}

// Pop removes the oldest item. It reports false if q is closed, or if no item is ready.
func (q *Queue[T]) Pop() (item T, ok bool) {
	for {
		head := word(q.head.Load())
		if !head.isOpen() {
			return item, false
		}
		position := head.position()
		s := q.slotAt(position)
		if int32(s.sequence.Load()-position) <= 0 {
			return item, false
		}
		interleave.Point()
		if q.head.CompareAndSwap(uint64(head), uint64(head.next())) {
			interleave.Point()
			return q.release(s, position), true
		}
		backoff.Pause()
	}
}

func (q *Queue[T]) release(s *slot[T], position uint32) (item T) {
	item, s.item = s.item, item
	s.sequence.Store(position + uint32(len(q.slots)))
	return item
}

// Open lets Push and Pop succeed. Push keeps the length at or below limit.
func (q *Queue[T]) Open(limit int) {
	state := openBit | uint64(min(limit, len(q.slots)))<<32
	q.knownHead.Store(q.ownerHead)
	q.head.Store(openBit | uint64(q.ownerHead))
	interleave.Point()
	q.tail.Store(state | uint64(q.ownerTail))
}

// Close makes Push and Pop fail, and returns how many of each have succeeded since Open.
// Those counts wrap around at 2^32.
func (q *Queue[T]) Close() (pushedCount, poppedCount uint32) {
	const positionMask = 0xFFFFFFFF
	tail := word(q.tail.And(positionMask)).position()
	interleave.Point()
	head := word(q.head.And(positionMask)).position()
	pushedCount, poppedCount = tail-q.ownerTail, head-q.ownerHead
	q.ownerHead, q.ownerTail = head, tail
	return pushedCount, poppedCount
}

// The methods below are for the owner, while q is closed. They wait for a Push or Pop that
// had claimed the slot before that, and so is a few instructions from finishing.

// Len returns the number of items.
func (q *Queue[T]) Len() int { return int(q.ownerTail - q.ownerHead) }

// Append adds item. Len must be below Size.
func (q *Queue[T]) Append(item T) {
	s := q.waitForSlot(q.ownerTail, q.ownerTail)
	s.item = item
	q.ownerTail++
	s.sequence.Store(q.ownerTail)
}

// Take removes the oldest item. Len must not be zero.
func (q *Queue[T]) Take() T {
	position := q.ownerHead
	q.ownerHead++
	return q.release(q.waitForSlot(position, position+1), position)
}

// Items yields the items, oldest first.
func (q *Queue[T]) Items(yield func(T) bool) {
	for position := q.ownerHead; position != q.ownerTail; position++ {
		if !yield(q.waitForSlot(position, position+1).item) {
			return
		}
	}
}

func (q *Queue[T]) waitForSlot(position, sequence uint32) *slot[T] {
	s := q.slotAt(position)
	for attempt := 0; s.sequence.Load() != sequence; attempt++ {
		interleave.Point()
		backoff.Retry(attempt)
	}
	return s
}
