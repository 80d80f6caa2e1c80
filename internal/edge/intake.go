package edge

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bawab/bawab/event"
	"github.com/bawab/bawab/internal/meta"
	"github.com/bawab/bawab/internal/monitor"
)

// An ordinary webhook never waits for another. Batches take turns.
const (
	// maxSplitting bounds the bytes of the batches in hand, which take several
	// times their size until they are stored. A larger one goes alone.
	maxSplitting = 128 << 10
	// maxWriting bounds the events of batches that are being stored at once.
	// Storing is cheaper than delivering: unbounded, it takes the processors, and
	// every event then has to be read back from the disk.
	maxWriting = 128
	// maxWriteBytes bounds a write of events that are large.
	maxWriteBytes = 1 << 20
)

// An Intake takes the events of verified webhooks.
type Intake interface {
	// Accept returns once the events are durable, or with an error within a
	// bounded time. It counts those that are no duplicates, and those of them
	// that no destination takes. It must not keep the slice.
	Accept(ctx context.Context, events []event.Event) (fresh, unrouted int, err error)
}

// A porter takes verified bodies to an [Intake].
type porter struct {
	intake             Intake
	splitting, writing *semaphore.Weighted
}

func newPorter(intake Intake) *porter {
	return &porter{intake: intake, splitting: semaphore.NewWeighted(maxSplitting), writing: semaphore.NewWeighted(maxWriting)}
}

// store makes a verified body's events durable, and counts them in tally. If a
// later part fails, Meta sends all again and the earlier ones are duplicates.
func (p *porter) store(ctx context.Context, body []byte, received time.Time, tally *monitor.Webhook) error {
	if len(body) > smallBody {
		weight := int64(min(len(body), maxSplitting))
		if err := p.splitting.Acquire(ctx, weight); err != nil {
			return err
		}
		defer p.splitting.Release(weight)
	}
	events := meta.Split(tally.App, body, received)
	for len(events) > 0 {
		n := 0
		for size := 0; n < min(len(events), maxWriting) && size < maxWriteBytes; n++ {
			size += len(events[n].Raw) + len(events[n].Data)
		}
		if err := p.write(ctx, events[:n], tally); err != nil {
			return err
		}
		clear(events[:n])
		events = events[n:]
	}
	return nil
}

func (p *porter) write(ctx context.Context, events []event.Event, tally *monitor.Webhook) error {
	if n := int64(len(events)); n > 1 {
		if err := p.writing.Acquire(ctx, n); err != nil {
			return err
		}
		defer p.writing.Release(n)
	}
	fresh, unrouted, err := p.intake.Accept(ctx, events)
	tally.Fresh, tally.Duplicates, tally.Unrouted = tally.Fresh+fresh, tally.Duplicates+len(events)-fresh, tally.Unrouted+unrouted
	return err
}
