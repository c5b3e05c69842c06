package telesym

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"telesym.invalid/client/telesymv1"
)

// The API's limits on one request.
const (
	maxModules    = 10_000
	maxAddresses  = 1_000_000
	maxServerWait = time.Minute
)

const (
	defaultBatchSize = 10_000
	defaultTimeout   = time.Minute
)

// Options are the choices for one lookup. The zero value is ready to use. The time limit is the
// context's deadline, or a minute if it has none.
type Options struct {
	// LinkageNamesOnly leaves out the demangled names, which in C++ are most of a reply.
	LinkageNamesOnly bool
	// BatchSize is the most addresses in one request: 10,000 by default, 1,000,000 at most.
	BatchSize int
	// MaxWait is how long to wait for modules that are PENDING or UNAVAILABLE before returning
	// them so. The default and the most is 80% of the time limit; a negative value does not wait.
	MaxWait time.Duration
}

type batch struct {
	modules []*telesymv1.Module
	options *telesymv1.SymbolizeOptions
	whole   bool // The lookup needs no other request, if this one goes well.
}

type exchange func(context.Context, batch) (reply, error)

// progress is how far one module has got.
type progress struct {
	header    *telesymv1.Module // Without its addresses.
	addresses []uint64
	answers   []Answer                // For the first of the addresses.
	result    *telesymv1.ModuleResult // Of the requests that gave those.
	failure   *telesymv1.ModuleResult // Of the last request, if it was not OK.
}

func newProgress(module *telesymv1.Module) *progress {
	header := new(telesymv1.Module)
	proto.Merge(header, module)
	header.Addresses = nil
	// One string that is not UTF-8 would fail the whole request.
	header.Id, header.Name = validUTF8(header.Id), validUTF8(header.Name)
	if header.Library != nil {
		header.Library.Id = validUTF8(header.Library.Id)
	}
	return &progress{header: header, addresses: module.GetAddresses()}
}

func (p *progress) settled() bool {
	outcome := p.failure.GetStatus()
	return outcome != telesymv1.ModuleStatus_MODULE_STATUS_PENDING &&
		outcome != telesymv1.ModuleStatus_MODULE_STATUS_UNAVAILABLE
}

func (p *progress) record(t *tables, columns *telesymv1.ModuleColumns, addressCount int) error {
	result := columns.GetResult()
	if result == nil {
		return malformed("it does not have one result for each module")
	}
	if result.Status != telesymv1.ModuleStatus_MODULE_STATUS_OK {
		p.failure = result
		return nil
	}
	checked, err := t.checked(columns, addressCount)
	if err != nil {
		return err
	}
	p.failure = nil
	p.answers = t.appendAnswers(slices.Grow(p.answers, len(p.addresses)-len(p.answers)), checked)
	if p.result == nil {
		p.result = result
		return nil
	}
	known := map[uint64]bool{}
	for _, member := range p.result.Members {
		known[member.FileOffset] = true
	}
	for _, member := range result.Members {
		if !known[member.FileOffset] {
			p.result.Members = append(p.result.Members, member)
		}
	}
	return nil
}

// A lookup cuts modules into requests, and puts the replies together.
type lookup struct {
	client           *Client
	exchange         exchange
	linkageNamesOnly bool
	deadline         time.Time
	waitUntil        time.Time
	maxModules       int
	maxAddresses     int
}

func (c *Client) lookUp(
	ctx context.Context, modules []*telesymv1.Module, options Options, exchange exchange,
) ([]ModuleAnswers, error) {
	deadline, limited := ctx.Deadline()
	if !limited {
		deadline = time.Now().Add(defaultTimeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// The rest of the time is kept for answering.
	wait := time.Until(deadline) / 5 * 4
	if options.MaxWait != 0 {
		wait = min(wait, options.MaxWait)
	}
	l := lookup{
		client: c, exchange: exchange, linkageNamesOnly: options.LinkageNamesOnly,
		deadline: deadline, waitUntil: time.Now().Add(wait),
		maxModules: maxModules, maxAddresses: defaultBatchSize,
	}
	if options.BatchSize > 0 {
		l.maxAddresses = min(options.BatchSize, maxAddresses)
	}

	all := make([]*progress, len(modules))
	for i, module := range modules {
		all[i] = newProgress(module)
	}
	if err := l.run(ctx, slices.Clone(all)); err != nil {
		return nil, err
	}
	answers := make([]ModuleAnswers, len(all))
	for i, p := range all {
		answers[i] = ModuleAnswers{p.result, p.answers}
		if p.failure != nil {
			answers[i] = ModuleAnswers{Result: p.failure}
		}
	}
	return answers, nil
}

func (l *lookup) run(ctx context.Context, open []*progress) error {
	var pauses pauses
	for {
		if err := l.askAll(ctx, open); err != nil {
			return err
		}
		open = slices.DeleteFunc(open, (*progress).settled)
		if len(open) == 0 || !pauses.take(ctx, l.waitUntil) {
			return nil
		}
	}
}

// askAll goes on until each module is answered in full or has failed.
func (l *lookup) askAll(ctx context.Context, queue []*progress) error {
	for len(queue) > 0 {
		b := l.nextBatch(queue)
		answer, err := l.send(ctx, b)
		if status.Code(err) == codes.ResourceExhausted && l.halve(b) {
			continue
		}
		if err != nil {
			return err
		}
		if len(answer.modules) != len(b.modules) {
			return malformed("it does not have one result for each module")
		}
		for i, columns := range answer.modules {
			if err := queue[i].record(answer.tables, columns, len(b.modules[i].Addresses)); err != nil {
				return err
			}
		}
		// Only the last module of a batch can have been cut short.
		queue = queue[len(b.modules)-1:]
		if last := queue[0]; last.failure != nil || len(last.answers) == len(last.addresses) {
			queue = queue[1:]
		}
	}
	return nil
}

func (l *lookup) nextBatch(queue []*progress) batch {
	var b batch
	room, completed := l.maxAddresses, 0
	for _, p := range queue[:min(len(queue), l.maxModules)] {
		rest := p.addresses[len(p.answers):]
		module := proto.CloneOf(p.header)
		module.Addresses = rest[:min(room, len(rest))]
		b.modules = append(b.modules, module)
		if room -= len(rest); room >= 0 {
			completed++
		}
		if room <= 0 {
			break
		}
	}
	b.whole = completed == len(queue)
	return b
}

// halve lowers the limits to half of b, unless it cannot be split.
func (l *lookup) halve(b batch) bool {
	addresses := 0
	for _, module := range b.modules {
		addresses += len(module.Addresses)
	}
	if addresses > 1 {
		l.maxAddresses = addresses / 2
	}
	if len(b.modules) > 1 {
		l.maxModules = len(b.modules) / 2
	}
	return addresses > 1 || len(b.modules) > 1
}

// send tries again while a daemon that has answered before is unavailable.
func (l *lookup) send(ctx context.Context, b batch) (reply, error) {
	var pauses pauses
	for {
		b.options = &telesymv1.SymbolizeOptions{
			LinkageNamesOnly: l.linkageNamesOnly,
			MaxWait:          durationpb.New(min(max(time.Until(l.waitUntil), 0), maxServerWait)),
		}
		answer, err := l.exchange(ctx, b)
		if err == nil {
			l.client.reached.Store(true)
			return answer, nil
		}
		// A daemon that sheds a call is there, even if it has never answered.
		if strings.HasPrefix(status.Convert(err).Message(), "the server is busy") {
			l.client.reached.Store(true)
		}
		if !isOutage(err) || !l.client.worthRetrying() || !pauses.take(ctx, l.deadline) {
			return reply{}, err
		}
	}
}

func isOutage(err error) bool {
	switch status.Code(err) {
	// A daemon that is shutting down cancels its calls.
	case codes.Unavailable, codes.Canceled:
		return true
	// A proxy whose replica dies ends the stream with no status, and gRPC makes one up.
	case codes.Internal:
		return strings.Contains(err.Error(), "without sending trailers") ||
			strings.Contains(err.Error(), "RST_STREAM")
	}
	return false
}

// pauses grow from 50 ms to 2 s, with jitter.
type pauses struct{ last time.Duration }

// take sleeps until the next try or the end of ctx. It is false if no time is left for a try.
func (p *pauses) take(ctx context.Context, until time.Time) bool {
	p.last = min(max(2*p.last, 50*time.Millisecond), 2*time.Second)
	pause := p.last/2 + rand.N(p.last/2)
	if ctx.Err() != nil || time.Until(until) <= 2*pause {
		return false
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return true
}
