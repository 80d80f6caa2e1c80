//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/bawab/bawab/bench/rig"
)

const (
	// warmUp lets Node compile its hot paths and every pool open its connections.
	warmUp = 2 * time.Second
	// maxEvents bounds a turn whatever -time says.
	maxEvents = 10_000_000
)

// A stage is one turn's folder and app, and what its contestant has started.
type stage struct {
	dir       string
	app       *rig.App
	env       []string // for TLS
	addresses []string
	// servers are charged with their CPU time and memory. A database whose
	// memory is shared out by its own settings is charged with its time alone.
	servers, databases []int
	startup            time.Duration
	undo               []func()
}

func (s *stage) add(p *rig.Process) {
	s.servers, s.startup, s.undo = append(s.servers, p.PID()), s.startup+p.Startup, append(s.undo, p.Stop)
}

func (s *stage) usage() (rig.Usage, error) {
	u, err := rig.Measure(s.servers...)
	database, databaseErr := rig.Measure(s.databases...)
	u.CPU += database.CPU
	return u, errors.Join(err, databaseErr)
}

// turn starts a contestant afresh and measures it once.
func (l *lab) turn(ctx context.Context, w workload, c contestant, limit time.Duration) (result, error) {
	dir, err := os.MkdirTemp(l.dir, "turn-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	load := rig.NewLoad(w.traffic)
	s := &stage{dir: dir, app: rig.NewApp(load)}
	s.app.Delay = w.appDelay
	if w.appTLS {
		s.app.TLS, s.env = l.tls, []string{"SSL_CERT_FILE=" + l.certFile, "NODE_EXTRA_CA_CERTS=" + l.certFile}
	}
	if w.listenTLS {
		load.TLS, s.env = l.tls, append(s.env, "BAWAB_TLS_CERT_FILE="+l.certFile, "BAWAB_TLS_KEY_FILE="+l.keyFile)
	}
	if err := s.app.Start(); err != nil {
		return nil, err
	}
	defer func() {
		for _, undo := range slices.Backward(s.undo) {
			undo()
		}
		s.app.Stop()
	}()
	if err := c.start(s); err != nil {
		return nil, err
	}
	syscall.Sync() // so that no turn pays for the writes of another, or for a copied store
	if w.idle {
		return s.rest(limit)
	}
	events := cmp.Or(w.events, maxEvents)
	warm, err := s.drive(ctx, load, c, events/4, warmUp)
	if err != nil {
		return nil, err
	}
	r, err := s.drive(ctx, load, c, events, limit)
	if err == nil && w.appTLS {
		r[handshakes] += warm[handshakes]
	} else {
		delete(r, handshakes)
	}
	return r, err
}

// drive sends, waits until all has been delivered, and checks it.
func (s *stage) drive(ctx context.Context, load *rig.Load, c contestant, events int, limit time.Duration) (result, error) {
	var urls []string
	for _, address := range s.addresses {
		urls = append(urls, rig.URL(address, load.TLS != nil))
	}
	before, err := s.usage()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	acks, err := load.Run(ctx, events, limit, urls...)
	if err != nil {
		return nil, err
	}
	done, end := len(acks), time.Now()
	tally, err := s.app.Drain(ctx, load)
	if err == nil {
		err = c.check(tally)
	}
	if err != nil {
		return nil, err
	}
	after, err := s.usage()
	r := result{ackP50: millis(acks.Percentile(50)), ackP99: millis(acks.Percentile(99)), peakMB: after.PeakMB}
	if !load.Forged {
		done, end = tally.Events, tally.Last
		r[appP99], r[early], r[handshakes] = millis(tally.Took.Percentile(99)), float64(tally.Early), float64(tally.Connections)
	} else if tally.Events > 0 {
		return nil, errors.New("a forged event reached the app")
	}
	r[perSecond] = float64(done) / end.Sub(start).Seconds()
	r[cpuMicros] = float64((after.CPU - before.CPU).Microseconds()) / float64(done)
	return r, err
}

// rest measures a contestant that has nothing to do.
func (s *stage) rest(limit time.Duration) (result, error) {
	time.Sleep(warmUp)
	before, err := s.usage()
	time.Sleep(limit)
	after, afterErr := s.usage()
	return result{
		readyMillis: millis(s.startup),
		wakeups:     float64(after.Wakeups-before.Wakeups) / limit.Seconds(),
		peakMB:      after.PeakMB,
	}, errors.Join(err, afterErr)
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
