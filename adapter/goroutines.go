package adapter

// Goroutines opens a pool that starts a goroutine for each function. It is
// the default, registered as "goroutine".
func Goroutines(size int) (Pool, error) {
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	start := func(fn func()) error {
		go fn()
		return nil
	}
	return Own(Limit(size, start), func() {}), nil
}

// Limit returns a SubmitFunc that blocks while size functions are unfinished,
// and otherwise calls submit.
func Limit(size int, submit SubmitFunc) SubmitFunc {
	permits := make(chan struct{}, size)
	release := func() { <-permits }
	return func(fn func()) error {
		permits <- struct{}{}
		return submitWithCleanup(submit, fn, release)
	}
}
