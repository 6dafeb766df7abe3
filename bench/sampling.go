package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"slices"
	"time"
)

// profileDuration is the approximate length of a CPU profile, over all selected variants.
const profileDuration = 5 * time.Second

// A series holds the samples of one contender on one variant.
type series struct {
	contender
	variant   variant
	taskCount int // per sample
	samples   []sample
}

// A comparison holds every contender's series for one variant.
type comparison struct {
	ctxpool  []*series // one for each adapter
	peers    []*series
	baseline *series // may be nil
}

func (c comparison) listSeries() []*series {
	all := slices.Concat(c.ctxpool, c.peers)
	if c.baseline != nil {
		all = append(all, c.baseline)
	}
	return all
}

// A result holds a comparison for each of a workload's variants.
type result struct {
	workload
	comparisons []comparison
}

func newResult(w workload, adapterNames []string) result {
	return result{w, mapSlice(w.variants, func(v variant) comparison {
		newSeries := func(c contender) *series { return &series{contender: c, variant: v} }
		c := comparison{ctxpool: mapSlice(mapSlice(adapterNames, w.ctxpool), newSeries), peers: mapSlice(w.peers, newSeries)}
		if w.baseline != nil {
			c.baseline = newSeries(*w.baseline)
		}
		return c
	})}
}

// takeSample measures taskCount tasks, and then adjusts taskCount so that the
// next sample takes about duration. A simulation's taskCount stays 0.
func (s *series) takeSample(duration time.Duration) sample {
	measured := s.measure(s.variant, s.taskCount)
	if measured.elapsed > 0 {
		s.taskCount = max(s.variant.minTaskCount(), int(float64(s.taskCount)*duration.Seconds()/measured.elapsed.Seconds()))
	}
	return measured
}

// calibrate discards two samples, which warm up the contender and set taskCount for duration.
func (s *series) calibrate(duration time.Duration) {
	s.taskCount = s.variant.minTaskCount()
	s.takeSample(duration / 4)
	s.takeSample(duration)
}

// collectSamples takes one sample of every series in each round, so that a period of
// noise affects few samples of any one series. A sample depends on what ran before
// it, so the contenders of each comparison run in a new random order.
func collectSamples(results []result, opts options, progress io.Writer) {
	start := time.Now()
	for round := range opts.sampleCount {
		for _, r := range results {
			duration := cmp.Or(opts.sampleDuration, r.sampleDuration)
			for _, c := range r.comparisons {
				all := c.listSeries()
				for _, index := range rand.Perm(len(all)) {
					s := all[index]
					if round == 0 && r.sampleDuration > 0 {
						s.calibrate(duration)
					}
					s.samples = append(s.samples, s.takeSample(duration))
				}
			}
		}
		_, _ = fmt.Fprintf(progress, "round %d of %d finished after %v\n", round+1, opts.sampleCount, time.Since(start).Round(time.Second))
	}
}

// writeProfile runs each of ctxpool's series once, for an equal share of
// profileDuration, and writes the CPU profile to path.
func writeProfile(results []result, path string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	var profiled, timed []*series
	for _, r := range results {
		for _, c := range r.comparisons {
			profiled = append(profiled, c.ctxpool...)
			if r.sampleDuration > 0 {
				timed = append(timed, c.ctxpool...)
			}
		}
	}
	for _, s := range timed {
		s.calibrate(profileDuration / time.Duration(len(timed)))
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	for _, s := range profiled {
		s.measure(s.variant, s.taskCount)
	}
	return nil
}
