package wakeup

import "testing"

func TestBatchSendCountPerSignal(t *testing.T) {
	for count := 1; count <= 4; count++ {
		var l List
		signals := make([]Signal, count)
		for i := range signals {
			signals[i] = NewSignal()
			l.Add(signals[i])
		}
		batch := l.Take()
		batch.Send()
		batch.Send() // a pending wake-up must not block it
		for i, s := range signals {
			if len(s) != 1 || !l.IsEmpty() {
				t.Errorf("signal %d of %d has %d wake-ups, and IsEmpty is %t", i, count, len(s), l.IsEmpty())
			}
		}
	}
}
