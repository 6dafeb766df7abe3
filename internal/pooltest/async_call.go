package pooltest

// An AsyncCall is a function running on a goroutine of its own.
type AsyncCall struct {
	fx          *Fixture
	description string
	Done        chan struct{}
	Err         error
}

// StartCall calls f on a new goroutine.
func (fx *Fixture) StartCall(description string, f func() error) *AsyncCall {
	c := &AsyncCall{fx: fx, description: description, Done: make(chan struct{})}
	go func() {
		defer close(c.Done)
		defer fx.recoverPanic()
		c.Err = f()
	}()
	return c
}

// AssertBlocked checks that the call is still waiting.
func (c *AsyncCall) AssertBlocked() *AsyncCall {
	c.fx.WaitForQuiescence()
	if IsClosed(c.Done) {
		c.fx.Errorf("%s returned %v, expected it to wait", c.description, c.Err)
	}
	return c
}

// WaitForResult waits for the call to return, and returns its error.
func (c *AsyncCall) WaitForResult() error {
	c.fx.Receive(c.Done, c.description+" to return")
	return c.Err
}

// AssertReturns waits for the call to return, and checks that its error matches expected.
func (c *AsyncCall) AssertReturns(expected error) {
	c.fx.AssertErrorIs(c.WaitForResult(), expected, c.description)
}

// StartConcurrently starts n goroutines, and returns a function that waits for them.
func (fx *Fixture) StartConcurrently(n int, description string, f func(i int)) (wait func()) {
	calls := make([]*AsyncCall, n)
	for i := range calls {
		calls[i] = fx.StartCall(description, func() error { f(i); return nil })
	}
	return func() {
		for _, c := range calls {
			c.AssertReturns(nil)
		}
	}
}
